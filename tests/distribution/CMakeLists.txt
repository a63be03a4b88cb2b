add_library(test_rig STATIC relay.c rig.c)
target_link_libraries(test_rig PUBLIC test_support longhaul_link longhaul_server)

add_library(service_rig STATIC service_rig.c)
target_link_libraries(service_rig PUBLIC longhaul_coordinator longhaul_worker)

longhaul_test(service service_rig test_support)
longhaul_test(queue longhaul_coordinator)
longhaul_test(wire longhaul_wire)
longhaul_test(link test_rig)
longhaul_test(gate test_rig)
longhaul_test(placement longhaul_parallel)
longhaul_test(group longhaul_parallel)

# group_test(NAME MPIRUN_OPTION...) runs the group suite under mpirun.
function(group_test name)
  add_test(NAME group_${name}
           COMMAND ${MPIEXEC_EXECUTABLE} --allow-run-as-root --oversubscribe ${ARGN} $<TARGET_FILE:test_group>)
  set_tests_properties(group_${name} PROPERTIES TIMEOUT 600)
endfunction()

foreach(ranks 1 2 3 4)
  group_test(${ranks}_ranks -np ${ranks})
endforeach()
group_test(bound_by_user -np 1 --bind-to core -x TEST_BINDING=1)

# Run by hand.
add_executable(bench_groups ../bench/groups.c)
target_link_libraries(bench_groups PRIVATE service_rig)
target_compile_definitions(bench_groups PRIVATE TESTS_DIR="${PROJECT_SOURCE_DIR}/tests")
