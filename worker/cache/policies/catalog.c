// The table of policies. A row names the `Policy policy_NAME` that a file of this folder defines.
#include "worker/cache/policy.h"

#include <string.h>

// clang-format off
#define POLICIES(ROW) \
    ROW(full) \
    ROW(h2o) \
    ROW(streaming) \
    ROW(snapkv) \
    ROW(pyramidkv) \
    ROW(tova) \
    ROW(knorm) \
    ROW(observed_attention) \
    ROW(random) \
    ROW(kivi) \
    ROW(flexgen) \
    ROW(h2o_masked) \
    ROW(streaming_window)
// clang-format on

#define DECLARE(name) extern const Policy policy_##name;
#define LIST(name) &policy_##name.info,

POLICIES(DECLARE)

const Policy policy_full = {.info = {.name = "full", .summary = "keeps everything"}};

static const PolicyInfo *const catalog[] = {POLICIES(LIST) NULL};

const PolicyInfo *const *policy_catalog(void) {
    return catalog;
}

const Policy *policy_find(const char *name) {
    for (const PolicyInfo *const *info = catalog; *info; info++)
        if (strcmp((*info)->name, name) == 0)
            return (const Policy *)*info; // the info is a policy's first member
    return NULL;
}
