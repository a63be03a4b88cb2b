add_library(longhaul_common STATIC
  architecture.c config_layout.c config_reader.c decimal.c digest.c error.c escape.c files.c installation.c json.c
  json_slice.c model_config.c model_family.c
  partial.c policy.c quant_config.c rope_config.c status_line.c stop_request.c)
target_link_libraries(longhaul_common PUBLIC PkgConfig::GLIB m PRIVATE PkgConfig::JSON_C PkgConfig::XXHASH)

add_subdirectory(hub)
add_subdirectory(wire)
