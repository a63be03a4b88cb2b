# The tools of cluster/gpu-check. They lie beside the program, and find the CUDA module as it does.
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

foreach(tool cards conformance tiles)
  add_executable(gpu_${tool} ${tool}.c card.c)
  target_link_libraries(gpu_${tool} PRIVATE longhaul_worker)
endforeach()
target_link_libraries(gpu_conformance PRIVATE gradient_cases)

add_executable(gpu_compare compare.c)
target_link_libraries(gpu_compare PRIVATE longhaul_jobs)

add_custom_target(gpu_tools)
add_dependencies(gpu_tools gpu_cards gpu_compare gpu_conformance gpu_tiles)

# A rehearsal, so that the command still works on the day that there is a card to run it on.
if(TARGET emulated_ampere AND NOT LONGHAUL_SANITIZE)
  add_test(NAME gpu_check COMMAND ${PROJECT_SOURCE_DIR}/cluster/gpu-check --build ${PROJECT_BINARY_DIR} --small
                                  --out logs conformance shapes nccl)
  set_tests_properties(gpu_check PROPERTIES TIMEOUT 600 ENVIRONMENT
    "LONGHAUL_CUDA_MODULE=$<TARGET_FILE:emulated_ampere>;LONGHAUL_EMULATOR_MEMORY=8192;LONGHAUL_EMULATOR_GPUS=1")
endif()

# Making a bundle fails when it outgrows its limit.
if(TARGET longhaul_cuda AND NOT LONGHAUL_SANITIZE)
  add_test(NAME gpu_bundle COMMAND ${PROJECT_SOURCE_DIR}/cluster/gpu-check bundle --build ${PROJECT_BINARY_DIR} bundle)
  set_tests_properties(gpu_bundle PROPERTIES TIMEOUT 600 RUN_SERIAL ON)
endif()
