add_library(cuda_support STATIC emulated.c)
target_link_libraries(cuda_support PUBLIC test_support longhaul_kernels ${CMAKE_DL_LIBS})
target_compile_definitions(cuda_support PUBLIC
  TURING_MODULE="$<TARGET_FILE:emulated_turing>" AMPERE_MODULE="$<TARGET_FILE:emulated_ampere>"
  HOPPER_MODULE="$<TARGET_FILE:emulated_hopper>")
add_dependencies(cuda_support emulated_turing emulated_ampere emulated_hopper)

foreach(suite conformance device hopper peers)
  longhaul_test(cuda_${suite} cuda_support)
endforeach()
foreach(suite frozen jobs quantised)
  longhaul_test(cuda_${suite} cuda_support e2e_support)
  add_dependencies(test_cuda_${suite} longhaul)
endforeach()

if(TARGET longhaul_cuda)
  include(${PROJECT_SOURCE_DIR}/kernels/cuda/sources.cmake)
  list(LENGTH cuda_kernel_sources kernel_files)
  list(LENGTH cuda_hopper_sources hopper_files)
  set_property(TARGET longhaul_cuda longhaul_hopper PROPERTY CUDA_COMPILER_LAUNCHER
    sh ${CMAKE_CURRENT_SOURCE_DIR}/keep_resource_usage.sh ${CMAKE_CUDA_COMPILER_LAUNCHER})
  longhaul_test(cuda_module cuda_support)
  add_dependencies(test_cuda_module longhaul_cuda)
  target_compile_definitions(test_cuda_module PRIVATE
    REAL_MODULE="$<TARGET_FILE:longhaul_cuda>" KERNEL_FILES=${kernel_files} HOPPER_FILES=${hopper_files}
    OBJECTS_DIR="$<TARGET_PROPERTY:longhaul_cuda,BINARY_DIR>/CMakeFiles")
  target_include_directories(test_cuda_module SYSTEM PRIVATE ${PROJECT_SOURCE_DIR}/tests/emulator/include)
endif()
