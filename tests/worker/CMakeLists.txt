longhaul_test(gpu_choice longhaul_worker)
longhaul_test(rope longhaul_worker)
longhaul_test(shards longhaul_worker)
longhaul_test(gpu_plan e2e_support)
add_dependencies(test_gpu_plan longhaul)

longhaul_test(gpu_refusals e2e_support)
target_compile_definitions(test_gpu_refusals PRIVATE AMPERE_MODULE="$<TARGET_FILE:emulated_ampere>"
  HOPPER_MODULE="$<TARGET_FILE:emulated_hopper>")
add_dependencies(test_gpu_refusals longhaul emulated_ampere emulated_hopper)
