#include "coordinator/dispatch/needs.h"

#include <string.h>

enum { AMPERE = 80, HOPPER = 90 };

const char *needs_unmet(const Needs *needs, const GroupInfo *group) {
    if (*needs->program && strcmp(needs->program, group->program) != 0)
        return "the coordinator's build of longhaul";
    if (needs->device != ANY_DEVICE && (needs->device == GPU_ONLY) != (group->capability > 0))
        return needs->device == GPU_ONLY ? "a group on GPUs" : "a group on CPUs";
    if (needs->ranks && group->ranks != needs->ranks)
        return "a group with as many ranks as its tp";
    if (needs->most_ranks && group->ranks > needs->most_ranks)
        return "a group with no more ranks than its model has KV heads";
    if (needs->bfloat16 && group->capability && group->capability < AMPERE)
        return "GPUs with bfloat16, which came with Ampere";
    if (needs->hopper && group->capability != HOPPER)
        return "GPUs of compute capability 9.0, for hopper attention";
    if (*needs->build && strcmp(needs->build, group->build) != 0)
        return "the build of the CUDA module that it started with";
    if (*needs->build && strcmp(needs->forced_cpu, group->forced_cpu) != 0)
        return "a group with the LONGHAUL_CPU that it started with";
    return NULL;
}

const char *group_place(const GroupInfo *group) {
    return group->cards ? group->cards : group->hosts;
}

static bool lists_meet(const char *first, const char *second) {
    for (const char *a = first; *a; a += *a == ',') {
        size_t length = strcspn(a, ",");
        for (const char *b = second; *b; b += strcspn(b, ","), b += *b == ',')
            if (strcspn(b, ",") == length && memcmp(a, b, length) == 0)
                return true;
        a += length;
    }
    return false;
}

bool group_disturbs(const GroupInfo *other, const GroupInfo *timed) {
    return timed->cards ? other->cards && lists_meet(other->cards, timed->cards)
                        : lists_meet(other->hosts, timed->hosts);
}
