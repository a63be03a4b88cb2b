add_subdirectory(server)
add_subdirectory(web)

file(GLOB sources CONFIGURE_DEPENDS
  cli/*.c compare/*.c dashboard/*.c dispatch/*.c display/*.c export/*.c plan/*.c report/*.c service/*.c store/*.c)
add_library(longhaul_coordinator STATIC resume.c run.c ${sources})
target_compile_definitions(longhaul_coordinator PRIVATE LONGHAUL_VERSION="${PROJECT_VERSION}")
target_link_libraries(longhaul_coordinator
  PUBLIC longhaul_common longhaul_server longhaul_web
  PRIVATE longhaul_hub longhaul_jobs longhaul_text PkgConfig::XXHASH)

add_executable(longhaul main.c)
target_link_libraries(longhaul PRIVATE longhaul_coordinator longhaul_worker longhaul_link longhaul_parallel)
set_target_properties(longhaul PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
