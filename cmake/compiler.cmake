# Compiler settings, shared with the build of the kernels alone.
option(LONGHAUL_WERROR "Treat compiler warnings as errors" OFF)
option(LONGHAUL_SANITIZE "Build with AddressSanitizer and UndefinedBehaviorSanitizer" OFF)
option(LONGHAUL_SANITIZE_THREADS "Build with ThreadSanitizer" OFF)
option(LONGHAUL_FUZZ "Build the fuzz targets with libFuzzer, which needs clang" OFF)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()
set(CMAKE_C_STANDARD 17)
set(CMAKE_C_STANDARD_REQUIRED ON)
set(CMAKE_C_EXTENSIONS OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

# Results must be the same bits in every code path, so only explicit calls may fuse a multiply and an add.
add_compile_options("$<$<COMPILE_LANGUAGE:C,CXX>:-Wall;-Wextra;-Wshadow;-Wvla;-ffp-contract=off>"
                    "$<$<COMPILE_LANGUAGE:C>:-Wstrict-prototypes;-Wmissing-prototypes>")
add_compile_definitions(_GNU_SOURCE)
get_filename_component(source_root ${CMAKE_CURRENT_LIST_DIR} DIRECTORY)
include_directories(${source_root})
if(LONGHAUL_WERROR)
  add_compile_options($<$<COMPILE_LANGUAGE:C,CXX>:-Werror>)
endif()
# -O1 and line tables alone halve the time that these builds take.
if(LONGHAUL_SANITIZE)
  add_compile_options(-fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer -O1 -g1)
  add_link_options(-fsanitize=address,undefined)
endif()
if(LONGHAUL_SANITIZE_THREADS)
  add_compile_options(-fsanitize=thread -O1 -g1)
  add_link_options(-fsanitize=thread)
  set(LONGHAUL_CUDA OFF)
endif()
if(LONGHAUL_FUZZ)
  add_compile_options(-fsanitize=fuzzer-no-link)
endif()

find_package(Threads REQUIRED)
