// What the emulator's own suites share.
#pragma once

#include "tests/support/support.h"

#include <cuda_runtime_api.h>

extern cudaStream_t stream;

void *allocate(size_t bytes);
void copy(void *to, const void *from, size_t bytes, enum cudaMemcpyKind kind);

// A fault aborts, so this runs the program again, which makes the mistake.
void assert_reported(int mistake, const char *report);

// Call it first. In a program that assert_reported() started, it makes the mistake and exits.
void start_harness(char **arguments, void (*make_mistake)(int mistake));
