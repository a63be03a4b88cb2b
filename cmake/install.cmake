# What `cmake --install` lays out. The places under the prefix are fixed, because the program and the Slurm scripts
# find the rest from their own.
set(shared share/longhaul)

# A build folder's program finds the examples through this.
file(CREATE_LINK ${PROJECT_SOURCE_DIR}/jobs/examples ${PROJECT_BINARY_DIR}/longhaul-examples SYMBOLIC)

# Libraries from conda or an environment module may be where the loader does not look.
set_property(TARGET longhaul PROPERTY INSTALL_RPATH_USE_LINK_PATH ON)
install(TARGETS longhaul DESTINATION bin)
if(TARGET longhaul_cuda)
  set_property(TARGET longhaul_cuda PROPERTY INSTALL_RPATH_USE_LINK_PATH ON)
  install(TARGETS longhaul_cuda DESTINATION lib/longhaul OPTIONAL)
  install(CODE [[
    if(NOT EXISTS "$<TARGET_FILE:longhaul_cuda>")
      message(NOTICE "The CUDA module is left out, because the target longhaul_cuda has not been built")
    endif()]])
endif()

install(DIRECTORY jobs/examples DESTINATION ${shared}/jobs PATTERN runs EXCLUDE)
install(DIRECTORY cluster/slurm DESTINATION ${shared}/cluster FILES_MATCHING PATTERN *.sh)
install(DIRECTORY cluster/slurm DESTINATION ${shared}/cluster
  FILE_PERMISSIONS OWNER_READ OWNER_WRITE OWNER_EXECUTE GROUP_READ GROUP_EXECUTE WORLD_READ WORLD_EXECUTE
  FILES_MATCHING PATTERN *.sbatch)
install(DIRECTORY docs DESTINATION share/doc/longhaul)
install(FILES README.md CHANGELOG.md DESTINATION share/doc/longhaul)
install(FILES cluster/completion/longhaul.bash DESTINATION share/bash-completion/completions RENAME longhaul)
install(FILES cluster/completion/_longhaul DESTINATION share/zsh/site-functions)

# The program writes its own page. That happens here, so that building never has to run it.
if(NOT CMAKE_CROSSCOMPILING)
  install(CODE [[
    execute_process(COMMAND "$<TARGET_FILE:longhaul>" --man OUTPUT_VARIABLE text COMMAND_ERROR_IS_FATAL ANY)
    set(page "$<TARGET_FILE_DIR:longhaul>/longhaul.1")
    file(WRITE "${page}" "${text}")
    file(INSTALL "${page}" DESTINATION "${CMAKE_INSTALL_PREFIX}/share/man/man1")
    file(REMOVE "${page}")]])
endif()
