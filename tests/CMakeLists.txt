pkg_check_modules(CMOCKA REQUIRED IMPORTED_TARGET cmocka)

add_library(test_support STATIC support/support.c)
target_link_libraries(test_support PUBLIC longhaul_common PkgConfig::CMOCKA)
target_compile_definitions(test_support PUBLIC TESTS_DIR="${CMAKE_CURRENT_SOURCE_DIR}")

# longhaul_test(NAME LIBRARY...) builds test_NAME.c as a cmocka suite.
function(longhaul_test name)
  add_executable(test_${name} test_${name}.c)
  target_link_libraries(test_${name} PRIVATE test_support ${ARGN})
  add_test(NAME ${name} COMMAND test_${name})
  set_tests_properties(${name} PROPERTIES TIMEOUT 600)
endfunction()

foreach(part layout emulator common kernels text jobs distribution worker coordinator e2e docs cuda bench gpu fuzz install)
  add_subdirectory(${part})
endforeach()
