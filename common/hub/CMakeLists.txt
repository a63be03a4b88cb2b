add_library(longhaul_hub STATIC checksums.c data_files.c download.c environment.c http.c hub.c leftovers.c
  repository.c)
target_link_libraries(longhaul_hub PUBLIC longhaul_common PRIVATE PkgConfig::CURL PkgConfig::XXHASH)
