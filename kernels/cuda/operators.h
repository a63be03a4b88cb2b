// The CUDA back end's operators. kernels/backend.h describes them.
#pragma once

#include "kernels/cuda/gpu.h"

// Declares cuda_NAME with the type of the table's member.
#define OPERATOR(name) __typeof__(*((Backend *)0)->name) cuda_##name

OPERATOR(open);
OPERATOR(close);
OPERATOR(finish);
OPERATOR(free_bytes);
OPERATOR(alloc);
OPERATOR(free);
OPERATOR(upload);
OPERATOR(download);
OPERATOR(copy);

OPERATOR(invite);
OPERATOR(join);
OPERATOR(gather);

OPERATOR(matrix_bytes);
OPERATOR(matrix_load);
OPERATOR(linear);
OPERATOR(gated_linear);

OPERATOR(embed);
OPERATOR(add_and_normalize);
OPERATOR(add_bias);
OPERATOR(normalize);
OPERATOR(soft_cap);
OPERATOR(rotations);
OPERATOR(summarize_logits);
OPERATOR(pick_logits);
OPERATOR(weigh_differences);
OPERATOR(sample);

OPERATOR(rotate);
OPERATOR(attention);
OPERATOR(eager_attention);
OPERATOR(hopper_attention);
OPERATOR(hopper_tiles);
OPERATOR(merge_attention);

OPERATOR(page_bytes);
OPERATOR(pack);
OPERATOR(select);
OPERATOR(compact);
OPERATOR(evict_lowest);
OPERATOR(mask_lowest);
OPERATOR(negative_key_norms);
OPERATOR(fill);
OPERATOR(scale);
OPERATOR(smooth);
OPERATOR(divide_by_age);
OPERATOR(sum_heads);
OPERATOR(random_scores);

OPERATOR(start_timer);
OPERATOR(stop_timer);
OPERATOR(take_peak_bytes);
OPERATOR(read_through);
