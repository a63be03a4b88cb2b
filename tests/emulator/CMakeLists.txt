# The CUDA back end's own sources, compiled for the host, as libemulated_turing.so, _ampere.so and _hopper.so.
enable_language(CXX)
include(${PROJECT_SOURCE_DIR}/kernels/cuda/sources.cmake)

set(CMAKE_CXX_STANDARD 17)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)

# The stand-in headers come first, so that <kernels/cuda/ptx.cuh> is the emulator's.
include_directories(BEFORE include)
link_libraries(PkgConfig::GLIB)

# The innermost loops, whose accesses are checked before they run. Sanitizers would only slow them.
add_library(emulator_arithmetic OBJECT
  arithmetic.c fiber.c layouts.c ordering.c product.c threads.c warp.c warpgroup.c)
target_compile_options(emulator_arithmetic PRIVATE -O3 -fno-sanitize=all -fcf-protection=none)

set(kernel_options -fno-strict-aliasing -fno-exceptions -fno-math-errno -Wno-psabi -Wno-unknown-pragmas -O2)
if(LONGHAUL_SANITIZE)
  list(APPEND kernel_options -O1 -g1)
else()
  # A GPU faults on a misaligned access.
  list(APPEND kernel_options -fsanitize=alignment -fsanitize-undefined-trap-on-error)
endif()
set_source_files_properties(${cuda_kernel_sources} ${cuda_hopper_sources} faulty_kernels.cu pipeline_kernel.cu
  PROPERTIES LANGUAGE CXX COMPILE_OPTIONS "${kernel_options}")

add_library(emulator_runtime OBJECT
  allocation.c barriers.c bulk_copy.c cublas.c devices.c events.c launch.c mailboxes.c memory.c nccl.c registers.c
  settings.c streams.c)
target_link_libraries(emulator_runtime INTERFACE $<TARGET_OBJECTS:emulator_arithmetic> m rt)

# The portable kernels take the same paths from sm_80 on. Every target has Hopper's, which abort on the others.
add_library(emulated_sm75 OBJECT ${cuda_kernel_sources})
add_library(emulated_sm80 OBJECT ${cuda_kernel_sources})
add_library(emulated_sm90 OBJECT ${cuda_hopper_sources} ${cuda_host_sources})
foreach(capability 75 80 90)
  target_compile_definitions(emulated_sm${capability} PRIVATE __CUDA_ARCH__=${capability}0)
endforeach()

function(emulated_gpu name capability portable_kernels)
  string(TOLOWER emulated_${name} module)
  add_library(${module}_target OBJECT target.c)
  target_compile_definitions(${module}_target PRIVATE CAPABILITY=${capability} NAME="${name}")

  add_library(${module} MODULE ${PROJECT_SOURCE_DIR}/kernels/cuda/peers.c)
  target_compile_definitions(${module} PRIVATE NCCL_LIBRARY="$<TARGET_FILE:${module}>")
  target_link_libraries(${module} PRIVATE
    ${module}_target ${portable_kernels} emulated_sm90 emulator_runtime ${CMAKE_DL_LIBS})
  target_link_options(${module} PRIVATE LINKER:-z,nodelete)
endfunction()

emulated_gpu(Turing 75 emulated_sm75)
emulated_gpu(Ampere 80 emulated_sm80)
emulated_gpu(Hopper 90 emulated_sm80)

longhaul_test(emulator emulator_runtime emulated_turing_target)
target_sources(test_emulator PRIVATE faulty_kernels.cu harness.c)
longhaul_test(emulator_hopper emulator_runtime emulated_hopper_target)
target_sources(test_emulator_hopper PRIVATE harness.c layout_cases.c pipeline_kernel.cu)
