#include "worker/parallel/devices.h"

#include <string.h>

const char *device_fault(Group *group, Device *device) {
    const char *failure = device ? device->ops->finish(device) : "out of memory";
    bool is_cause = failure && !strstr(failure, ": NCCL: ") && !strstr(failure, "did not answer");
    bool cause_unknown = group_min(group, !is_cause);
    return is_cause || cause_unknown ? failure : NULL;
}

bool device_agree(Group *group, Device *device, GError **error) {
    const char *failure = device_fault(group, device);
    if (failure && !*error)
        bad_input(error, "%s", failure);
    return group_agree(group, error);
}

bool device_join(Group *group, Device *device, GError **error) {
    const Backend *ops = device->ops;
    if (!ops->join || group_size(group) == 1)
        return true;
    Invitation invitation = {0};
    if (group_rank(group) == 0)
        ops->invite(device, &invitation);
    if (!device_agree(group, device, error))
        return false;
    group_share(group, &invitation, sizeof invitation);
    ops->join(device, &invitation, group_rank(group), group_size(group));
    return device_agree(group, device, error);
}
