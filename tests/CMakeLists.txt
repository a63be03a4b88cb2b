pkg_check_modules(CMOCKA REQUIRED IMPORTED_TARGET cmocka)

add_library(test_support STATIC support/support.c)
target_link_libraries(test_support PUBLIC longhaul_common PkgConfig::CMOCKA)
target_compile_definitions(test_support PUBLIC TESTS_DIR="${CMAKE_CURRENT_SOURCE_DIR}")

# The suites that start threads. They have the label `threads`, and the target threaded_suites builds them.
set(threaded bm25 e2e_service gate hub link location lock longbench_folder races rows run service threaded_jobs tokenizer)
add_custom_target(threaded_suites)
if(LONGHAUL_SANITIZE_THREADS)
  set(suite_launcher ${CMAKE_CURRENT_SOURCE_DIR}/threads/watch)
endif()

# A new build folder has no timings by which to start these first, and one of them would run alone at the end.
set(longest conformance cuda_conformance cuda_jobs e2e_likelihood e2e_references e2e_service e2e_windows)

# longhaul_test(NAME LIBRARY...) builds test_NAME.c as a cmocka suite.
function(longhaul_test name)
  add_executable(test_${name} test_${name}.c)
  target_link_libraries(test_${name} PRIVATE test_support ${ARGN})
  add_test(NAME ${name} COMMAND ${suite_launcher} $<TARGET_FILE:test_${name}>)
  set_tests_properties(${name} PROPERTIES TIMEOUT 600)
  if(name IN_LIST longest)
    set_tests_properties(${name} PROPERTIES COST 100)
  endif()
  if(name IN_LIST threaded)
    set_tests_properties(${name} PROPERTIES LABELS threads)
    add_dependencies(threaded_suites test_${name})
  endif()
endfunction()

foreach(part layout emulator common kernels text jobs distribution worker coordinator e2e docs cuda bench threads gpu fuzz install)
  add_subdirectory(${part})
endforeach()
