file(GLOB sources CONFIGURE_DEPENDS *.c model/*.c)
add_library(longhaul_common STATIC ${sources})
target_link_libraries(longhaul_common PUBLIC PkgConfig::GLIB m PRIVATE PkgConfig::JSON_C PkgConfig::XXHASH)

add_subdirectory(hub)
add_subdirectory(wire)
