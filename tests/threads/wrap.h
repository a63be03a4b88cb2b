// In the ThreadSanitizer build, the linker sends our calls of some library functions through wrappers, which
// tell the sanitizer what it cannot see. sanitizer.cmake takes their names from the lines that start with
// WRAP.
#pragma once

void release(void *address) __asm__("__tsan_release");
void acquire(void *address) __asm__("__tsan_acquire");
void note_read(void *address) __asm__("__tsan_read1");
void note_write(void *address) __asm__("__tsan_write1");
void look_away(const char *file, int line) __asm__("AnnotateIgnoreWritesBegin");
void look_back(const char *file, int line) __asm__("AnnotateIgnoreWritesEnd");

// Begins the definition of a wrapper, in which real_NAME is the library's function.
#define WRAP(name, type, ...)                                                                                \
    __typeof__(name) real_##name __asm__("__real_" #name);                                                   \
    __typeof__(name) wrap_##name __asm__("__wrap_" #name);                                                   \
    type wrap_##name(__VA_ARGS__)
