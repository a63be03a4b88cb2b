add_test(NAME includes COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/check-includes ${PROJECT_SOURCE_DIR})
add_test(NAME includes_checker COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/test-check-includes)

# The page's examples must keep compiling.
set(page ${PROJECT_SOURCE_DIR}/docs/architecture.md)
add_custom_command(OUTPUT examples.c COMMAND sed -n "/^```c/,/^```/{/^```/!p}" ${page} > examples.c
  DEPENDS ${page} VERBATIM)
add_library(architecture_examples OBJECT examples.c)
target_link_libraries(architecture_examples PRIVATE longhaul_common)
