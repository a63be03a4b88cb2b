# The module liblonghaul_cuda.so, beside the program.
include(sources.cmake)

add_library(longhaul_cuda MODULE ${cuda_kernel_sources} ${cuda_host_sources} $<TARGET_OBJECTS:longhaul_hopper>)
set_target_properties(longhaul_cuda PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

# Only Hopper has these instructions, and only there are these kernels launched.
add_library(longhaul_hopper OBJECT ${cuda_hopper_sources})
set_target_properties(longhaul_hopper PROPERTIES CUDA_ARCHITECTURES OFF POSITION_INDEPENDENT_CODE ON)
target_compile_options(longhaul_hopper PRIVATE --generate-code=arch=compute_90a,code=sm_90a)

foreach(target longhaul_cuda longhaul_hopper)
  set_target_properties(${target} PROPERTIES
    CUDA_STANDARD 17
    CUDA_RUNTIME_LIBRARY Static
    C_VISIBILITY_PRESET hidden
    CUDA_VISIBILITY_PRESET hidden)
  target_compile_options(${target} PRIVATE $<$<COMPILE_LANGUAGE:CUDA>:--fmad=false>)
  if(LONGHAUL_WERROR)
    target_compile_options(${target} PRIVATE $<$<COMPILE_LANGUAGE:CUDA>:--Werror=all-warnings>)
  endif()
endforeach()
target_link_libraries(longhaul_cuda PRIVATE CUDA::cublasLt CUDA::cudart_static ${CMAKE_DL_LIBS})

find_path(NCCL_INCLUDE_DIR nccl.h HINTS ${CUDAToolkit_INCLUDE_DIRS})
if(NCCL_INCLUDE_DIR)
  target_sources(longhaul_cuda PRIVATE peers.c)
  target_include_directories(longhaul_cuda SYSTEM PRIVATE ${NCCL_INCLUDE_DIR})
  target_compile_definitions(longhaul_cuda PRIVATE NCCL_LIBRARY="libnccl.so.2")
else()
  message(STATUS "NCCL was not found: GPUs will run with tp 1 only")
  target_sources(longhaul_cuda PRIVATE no_peers.c)
endif()
