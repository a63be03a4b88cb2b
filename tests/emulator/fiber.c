#include "tests/emulator/fiber.h"

#include "tests/emulator/threads.h"

#include <sanitizer/asan_interface.h>
#include <string.h>
#include <sys/mman.h>

// AddressSanitizer has to be told which stack is in use. Without it, these are NULL.
#pragma weak __asan_unpoison_memory_region
#pragma weak __sanitizer_start_switch_fiber
#pragma weak __sanitizer_finish_switch_fiber

enum { STACK_BYTES = 256 << 10, GUARD_BYTES = 64 << 10, CACHE_LINE = 64 };

// Pushes the registers that a call preserves, and pops those on the other stack.
void swap_stacks(void **own, void *other);

#ifdef __x86_64__
enum { FRAME_WORDS = 8, RETURN_WORD = 6 };
__asm__(".pushsection .text; .globl swap_stacks; .hidden swap_stacks; swap_stacks:\n"
        "push %rbp; push %rbx; push %r12; push %r13; push %r14; push %r15\n"
        "mov %rsp, (%rdi); mov %rsi, %rsp\n"
        "pop %r15; pop %r14; pop %r13; pop %r12; pop %rbx; pop %rbp\n"
        "ret; .popsection");
#else
enum { FRAME_WORDS = 20, RETURN_WORD = 1 };
#define EACH_PAIR(move)                                                                                      \
    move " x29, x30, [sp]\n" move " x19, x20, [sp, 16]\n" move " x21, x22, [sp, 32]\n" move                  \
         " x23, x24, [sp, 48]\n" move " x25, x26, [sp, 64]\n" move " x27, x28, [sp, 80]\n" move              \
         " d8, d9, [sp, 96]\n" move " d10, d11, [sp, 112]\n" move " d12, d13, [sp, 128]\n" move              \
         " d14, d15, [sp, 144]\n"
__asm__(".pushsection .text; .balign 4; .globl swap_stacks; .hidden swap_stacks; swap_stacks:\n"
        "sub sp, sp, 160\n" EACH_PAIR("stp") "mov x2, sp; str x2, [x0]; mov sp, x1\n" EACH_PAIR(
            "ldp") "add sp, sp, 160; ret; .popsection");
#endif

static Fiber *leaving, *entering;

static void arrive(void *fake_stack) {
    if (__sanitizer_finish_switch_fiber)
        __sanitizer_finish_switch_fiber(fake_stack, &leaving->stack, &leaving->stack_bytes);
}

static void start(void) {
    arrive(NULL);
    entering->body();
}

void fiber_init(Fiber *fiber, void (*body)(void)) {
    static unsigned made;
    char *guard = mmap(NULL, GUARD_BYTES + STACK_BYTES, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (guard == MAP_FAILED || mprotect(guard + GUARD_BYTES, STACK_BYTES, PROT_READ | PROT_WRITE))
        fault("no memory for a thread's stack");
    // Staggering the stacks keeps those of a warp from competing for the same cache sets.
    size_t stagger = (size_t)(made++ % WARP_LANES) * 17 * CACHE_LINE;
    char *stack = guard + GUARD_BYTES, *base = stack + STACK_BYTES - stagger;
    *fiber = (Fiber){base, stack, STACK_BYTES, body, base};
    fiber_restart(fiber);
}

void fiber_restart(Fiber *fiber) {
    if (__asan_unpoison_memory_region)
        __asan_unpoison_memory_region(fiber->stack_pointer, fiber->base - (char *)fiber->stack_pointer);
    uintptr_t *frame = memset((uintptr_t *)fiber->base - FRAME_WORDS, 0, FRAME_WORDS * sizeof *frame);
    frame[RETURN_WORD] = (uintptr_t)start;
    fiber->stack_pointer = frame;
}

void fiber_switch(Fiber *from, Fiber *to) {
    void *fake_stack = NULL;
    leaving = from;
    entering = to;
    if (__sanitizer_start_switch_fiber)
        __sanitizer_start_switch_fiber(&fake_stack, to->stack, to->stack_bytes);
    swap_stacks(&from->stack_pointer, to->stack_pointer);
    arrive(fake_stack);
}
