# Vectors wider than the target's draw a note about the calling convention, though they are always inlined.
cpu_variant(sixteen_lanes -DPORTABLE_LANES -Wno-psabi -O1)
longhaul_test(conformance longhaul_kernels cpu_sixteen_lanes)
longhaul_test(host_operators longhaul_kernels)

add_library(gradient_cases STATIC gradients.c)
target_link_libraries(gradient_cases PUBLIC longhaul_kernels)
longhaul_test(backward gradient_cases cpu_sixteen_lanes cuda_support)

# Built here too, so that it meets the same warnings and linters. It takes every object of the kernels, and so
# fails to link if one needs another library.
add_executable(standalone_conformance standalone/main.c gradients.c)
target_link_libraries(standalone_conformance PRIVATE
  -Wl,--whole-archive $<TARGET_FILE:longhaul_kernels> -Wl,--no-whole-archive Threads::Threads m)
add_dependencies(standalone_conformance longhaul_kernels)

if(CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64 AND NOT LONGHAUL_SANITIZE)
  find_program(ARM_COMPILER aarch64-linux-gnu-gcc)
  find_program(ARM_EMULATOR qemu-aarch64)
  add_test(NAME conformance_neon COMMAND ${CMAKE_CTEST_COMMAND}
    --build-and-test ${CMAKE_CURRENT_SOURCE_DIR}/standalone ${CMAKE_CURRENT_BINARY_DIR}/neon
    --build-generator ${CMAKE_GENERATOR} --build-noclean
    --build-options -DCMAKE_SYSTEM_NAME=Linux -DCMAKE_SYSTEM_PROCESSOR=aarch64 -DCMAKE_C_COMPILER=${ARM_COMPILER}
                    -DCMAKE_EXE_LINKER_FLAGS=-static -DLONGHAUL_WERROR=${LONGHAUL_WERROR}
    --test-command ${ARM_EMULATOR} ${CMAKE_CURRENT_BINARY_DIR}/neon/conformance)
  if(NOT ARM_COMPILER OR NOT ARM_EMULATOR)
    message(STATUS "The NEON test is disabled: it needs aarch64-linux-gnu-gcc and qemu-aarch64")
    set_tests_properties(conformance_neon PROPERTIES DISABLED ON)
  endif()
endif()
