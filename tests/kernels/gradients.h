// Checks a backward kernel against PyTorch's autograd. It needs only libc, so cross builds can run it too.
#pragma once

#include "kernels/backward.h"
#include "kernels/conformance/conformance.h"

typedef struct GradientCase GradientCase;

// NULL past the last. Free it with free().
GradientCase *gradient_case_new(int index);

// Whether the back end takes its head size.
bool gradient_case_suits(const GradientCase *given, const Backend *backend);

// With keys and values of `type`. Each token's gradients, added up with random signs, must match PyTorch's,
// and each gradient must match its definition in float64.
bool gradient_case_check(const GradientCase *given, const Backend *backend, const Backward *backward,
                         Dtype type, Finding *finding);

// Every case that suits.
bool gradients_check_all(const Backend *backend, const Backward *backward, Dtype type, Finding *finding);
