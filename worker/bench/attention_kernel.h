// Which kernel an attention point times, or why there is none.
#pragma once

#include "common/error.h"
#include "common/measurement.h"
#include "kernels/backward.h"

typedef struct {
    Backend backend; // with the point's kernel as its `attention`
    const Backward *backward;
    Dtype type; // of the keys and values that the kernel is given
    bool needs_hopper;
    char name[64];
} AttentionKernel;

// Does not look at the card. The back end may be a GPU's outline, with no `backward`.
bool attention_kernel_choose(AttentionKernel *kernel, const AttentionPoint *point, const Backend *backend,
                             const Backward *backward, GError **error);

// A device that is not open, but serves to work out sizes.
static inline Device attention_kernel_outline(const AttentionKernel *kernel) {
    return (Device){&kernel->backend, kernel->backend.one_type ? kernel->type : DTYPE_F32};
}
