# `cpack` makes a Debian package. debian.cmake finishes its files and finds its dependencies.
set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_CONTACT "The longhaul project" CACHE STRING "The package's Maintainer, as Name <address>")
set(CPACK_PACKAGE_DIRECTORY ${PROJECT_BINARY_DIR})
set(CPACK_STRIP_FILES ON)
set(CPACK_PRE_BUILD_SCRIPTS ${CMAKE_CURRENT_LIST_DIR}/debian.cmake)
set(CPACK_INSTALL_DEFAULT_DIRECTORY_PERMISSIONS
  OWNER_READ OWNER_WRITE OWNER_EXECUTE GROUP_READ GROUP_EXECUTE WORLD_READ WORLD_EXECUTE)
set(CPACK_VERBATIM_VARIABLES ON)

set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION science)
set(CPACK_DEBIAN_PACKAGE_DESCRIPTION
"longhaul measures how accurate a Hugging Face language model is on long
contexts, and what each KV-cache policy costs it. It runs on CPUs and NVIDIA
GPUs, alone or under MPI, and comes with example jobs and scripts for Slurm.")
set(CPACK_DEBIAN_PACKAGE_DEPENDS "ca-certificates, openmpi-bin")
set(CPACK_DEBIAN_PACKAGE_SUGGESTS "bash-completion, python3-jieba, slurm-client")
include(CPack)
