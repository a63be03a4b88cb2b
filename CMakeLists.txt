cmake_minimum_required(VERSION 3.20)
project(longhaul VERSION 0.1.0 LANGUAGES C
  DESCRIPTION "evaluator of language models on long contexts")

option(BUILD_TESTING "Build the tests" ON)
include(cmake/compiler.cmake)

find_package(MPI REQUIRED COMPONENTS C)
find_package(PkgConfig REQUIRED)
pkg_check_modules(GLIB REQUIRED IMPORTED_TARGET glib-2.0>=2.68)
pkg_check_modules(JSON_C REQUIRED IMPORTED_TARGET json-c)
pkg_check_modules(YAML REQUIRED IMPORTED_TARGET yaml-0.1)
pkg_check_modules(PCRE2 REQUIRED IMPORTED_TARGET libpcre2-8)
pkg_check_modules(UTF8PROC REQUIRED IMPORTED_TARGET libutf8proc)
pkg_check_modules(XXHASH REQUIRED IMPORTED_TARGET libxxhash>=0.8)
pkg_check_modules(CURL REQUIRED IMPORTED_TARGET libcurl)
pkg_check_modules(ARCHIVE REQUIRED IMPORTED_TARGET libarchive)
pkg_check_modules(ZLIB REQUIRED IMPORTED_TARGET zlib)
pkg_check_modules(HWLOC REQUIRED IMPORTED_TARGET hwloc>=2)
pkg_check_modules(ZMQ REQUIRED IMPORTED_TARGET libzmq>=4.3.3)
pkg_search_module(MSGPACK REQUIRED IMPORTED_TARGET msgpack-c msgpack)

# Debian 13's msgpack-c.pc names a relative include folder, which CMake refuses.
list(FILTER MSGPACK_INCLUDE_DIRS INCLUDE REGEX "^/")
set_target_properties(PkgConfig::MSGPACK PROPERTIES INTERFACE_INCLUDE_DIRECTORIES "${MSGPACK_INCLUDE_DIRS}")

if(LONGHAUL_SANITIZE_THREADS)
  include(tests/threads/sanitizer.cmake)
endif()

add_subdirectory(kernels)
add_subdirectory(common)
add_subdirectory(jobs)
add_subdirectory(worker)
add_subdirectory(coordinator)

include(cmake/install.cmake)
include(cmake/package.cmake)

if(BUILD_TESTING)
  enable_testing()
  add_subdirectory(tests)
endif()
