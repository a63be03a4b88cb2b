add_library(longhaul_parallel STATIC cgroup.c core_share.c cpu_quota.c devices.c group.c heartbeat.c launcher.c placement.c world.c)
target_link_libraries(longhaul_parallel PUBLIC longhaul_wire PkgConfig::HWLOC PRIVATE MPI::MPI_C)
