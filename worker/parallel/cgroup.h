// The control groups that limit this process, in either version of the kernel's interface.
#pragma once

#include <glib.h>

// The folders of its group for this controller and of all its ancestors, any of which may set a limit: Slurm
// sets it on the job. Some may be missing, since a container can see its own group at the top of the mount.
// `root` is "/" outside tests.
GStrv cgroup_folders(const char *root, const char *controller);
