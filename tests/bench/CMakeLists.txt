add_library(bench_support STATIC stand.c)
target_link_libraries(bench_support PUBLIC cuda_support longhaul_worker)

longhaul_test(bench_attention bench_support)
longhaul_test(bench_generation bench_support)

add_library(nvml_stand_in MODULE nvml.c)
set_target_properties(nvml_stand_in PROPERTIES LINK_OPTIONS LINKER:-soname,libnvidia-ml.so.1)
longhaul_test(bench_monitor bench_support)
target_compile_definitions(test_bench_monitor PRIVATE NVML_STAND_IN="$<TARGET_FILE:nvml_stand_in>")
add_dependencies(test_bench_monitor nvml_stand_in)
add_test(NAME bench_without_nvml COMMAND ${CMAKE_COMMAND} -E env TEST_WITHOUT_NVML=1 $<TARGET_FILE:test_bench_monitor>)

add_executable(test_bench_group test_bench_group.c)
target_link_libraries(test_bench_group PRIVATE bench_support)
add_test(NAME bench_group
         COMMAND ${MPIEXEC_EXECUTABLE} --allow-run-as-root --oversubscribe -np 2 $<TARGET_FILE:test_bench_group>)
set_tests_properties(bench_group PROPERTIES TIMEOUT 600)

# Run by hand.
add_executable(bench_resume resume.c)
target_link_libraries(bench_resume PRIVATE longhaul_coordinator longhaul_jobs longhaul_worker)
target_compile_definitions(bench_resume PRIVATE LONGHAUL_PROGRAM="$<TARGET_FILE:longhaul>")
add_dependencies(bench_resume longhaul)

longhaul_test(bench_orders cuda_support e2e_support)
add_dependencies(test_bench_orders longhaul)

longhaul_test(bench_hopper cuda_support e2e_support)
add_dependencies(test_bench_hopper longhaul)
