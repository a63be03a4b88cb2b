// Cooperative threads. swapcontext() would make a system call at each of the millions of switches.
#pragma once

#include <stddef.h>

// All zero stands for the thread that switches to the first fiber.
typedef struct {
    void *stack_pointer;
    const void *stack;
    size_t stack_bytes;
    void (*body)(void);
    char *base; // where its first frame ends
} Fiber;

// `body` must never return.
void fiber_init(Fiber *fiber, void (*body)(void));
// Abandons what a suspended fiber was doing.
void fiber_restart(Fiber *fiber);
void fiber_switch(Fiber *from, Fiber *to);
