longhaul_test(races longhaul_kernels PkgConfig::ZMQ)
longhaul_test(threaded_jobs e2e_support longhaul_worker ${CMAKE_DL_LIBS})
target_compile_definitions(test_threaded_jobs PRIVATE NVML_STAND_IN="$<TARGET_FILE:nvml_stand_in>")
add_dependencies(test_threaded_jobs longhaul nvml_stand_in)

# Other builds only compile these, so that the linters see them.
if(NOT LONGHAUL_SANITIZE_THREADS)
  add_library(wrappers OBJECT wrap_containers.c wrap_glib.c wrap_zeromq.c)
  target_link_libraries(wrappers PRIVATE PkgConfig::GLIB PkgConfig::JSON_C PkgConfig::ZMQ)
  set_tests_properties(races threaded_jobs PROPERTIES DISABLED ON)
endif()
