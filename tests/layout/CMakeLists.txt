add_test(NAME includes COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/check-includes ${PROJECT_SOURCE_DIR})
add_test(NAME includes_checker COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/test-check-includes)
