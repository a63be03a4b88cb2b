// What the devices of a group do together.
#pragma once

#include "kernels/backend.h"
#include "worker/parallel/group.h"

// Collective. NULL, or why this rank's device has failed. A GPU that fails makes the others' exchanges fail
// too; those ranks get NULL, so that they do not hide the cause.
const char *device_fault(Group *group, Device *device);

// Collective. Fails on every rank if the device of any has failed, or is NULL.
bool device_agree(Group *group, Device *device, GError **error);

// Collective. Lets the devices of a group exchange data.
bool device_join(Group *group, Device *device, GError **error);
