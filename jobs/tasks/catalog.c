// The table of task kinds. A row names the `TaskKind NAME_kind` that a file under jobs/ defines.
#include "jobs/tasks/catalog.h"

// clang-format off
#define KINDS(ROW) \
    ROW(custom) \
    ROW(needle) \
    ROW(longbench) \
    ROW(longbench_v2) \
    ROW(ruler) \
    ROW(synthetic) \
    ROW(rag) \
    ROW(perplexity) \
    ROW(choice) \
    ROW(passkey)
// clang-format on

#define DECLARE(name) extern const TaskKind name##_kind;
#define LIST(name) &name##_kind,

KINDS(DECLARE)

const TaskKind *const task_kinds[] = {KINDS(LIST) NULL};

const TaskKind *task_kind_find(const char *name) {
    const TaskKind *const *kind = task_kinds;
    while (*kind && g_strcmp0((*kind)->name, name) != 0)
        kind++;
    return *kind;
}
