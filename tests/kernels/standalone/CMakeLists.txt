# The kernels and their conformance suite alone, for a machine or a cross compiler that has none of the libraries.
cmake_minimum_required(VERSION 3.20)
project(longhaul_kernels LANGUAGES C)

set(root ${CMAKE_CURRENT_SOURCE_DIR}/../../..)
include(${root}/cmake/compiler.cmake)
add_subdirectory(${root}/kernels kernels)
add_executable(conformance main.c ../gradients.c)
target_link_libraries(conformance PRIVATE longhaul_kernels)
