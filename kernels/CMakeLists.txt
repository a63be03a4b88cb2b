# The tests spend their time here, and would take over twice as long at this build's usual level.
if(LONGHAUL_SANITIZE)
  add_compile_options(-O3)
endif()

# cpu_variant(NAME FLAG...) compiles the CPU kernels for one instruction set, as the object library cpu_NAME.
function(cpu_variant name)
  set(sources attention.c ceilings.c codes.c in_place.c linear.c logits.c multiply.c page_loader.c rows.c table.c
    tile.c backward.c)
  list(TRANSFORM sources PREPEND ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/cpu/)
  add_library(cpu_${name} OBJECT ${sources})
  target_compile_definitions(cpu_${name} PRIVATE VARIANT=${name})
  target_compile_options(cpu_${name} PRIVATE -fno-trapping-math -fno-math-errno ${ARGN})
endfunction()

if(CMAKE_SYSTEM_PROCESSOR MATCHES "^(x86_64|AMD64)$")
  set(variants sse2 avx avx2 avx512)
  set(avx_flags -mavx)
  set(avx2_flags -mavx2 -mfma -mf16c)
  set(avx512_flags -mavx512f ${avx2_flags} -mprefer-vector-width=512)
elseif(CMAKE_SYSTEM_PROCESSOR MATCHES "^(aarch64|arm64)$")
  set(variants neon)
else()
  message(FATAL_ERROR "longhaul has kernels for x86-64 and 64-bit Arm, not for ${CMAKE_SYSTEM_PROCESSOR}")
endif()

add_library(longhaul_kernels STATIC
  conformance/attention.c conformance/conformance.c conformance/layers.c conformance/quantised.c
  conformance/rig.c
  cpu/dispatch.c
  host/angles.c host/device.c host/eviction.c host/matrix.c host/packing.c host/sampling.c host/scores.c
  host/codes.c host/threads.c
  reference/attention.c reference/reference.c)
target_link_libraries(longhaul_kernels PUBLIC Threads::Threads m)
foreach(variant ${variants})
  cpu_variant(${variant} ${${variant}_flags})
  target_sources(longhaul_kernels PRIVATE $<TARGET_OBJECTS:cpu_${variant}>)
endforeach()

include(CheckLanguage)
option(LONGHAUL_CUDA "Build the CUDA module where the toolkit is found" ON)
if(LONGHAUL_CUDA AND NOT LONGHAUL_SANITIZE AND NOT CMAKE_CROSSCOMPILING)
  find_package(CUDAToolkit 12 QUIET)
  if(CUDAToolkit_FOUND)
    check_language(CUDA)
  endif()
  if(CUDAToolkit_FOUND AND CMAKE_CUDA_COMPILER)
    # Machine code for Turing, Ampere and Hopper, and PTX for what comes after.
    set(CMAKE_CUDA_ARCHITECTURES 75-real 80-real 90 CACHE STRING "The GPUs to build for")
    enable_language(CUDA)
    add_subdirectory(cuda)
  endif()
endif()
