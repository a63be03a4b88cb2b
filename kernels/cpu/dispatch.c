// Compiled for the baseline instruction set, so that asking what a processor has cannot fault on it.
#include "kernels/backward.h"

#ifdef __x86_64__
#include <cpuid.h>

extern const Backend cpu_backend_sse2, cpu_backend_avx, cpu_backend_avx2, cpu_backend_avx512;
extern const Backward cpu_backward_sse2, cpu_backward_avx, cpu_backward_avx2, cpu_backward_avx512;

// Clang's __builtin_cpu_supports does not know this one.
static bool has_f16c(void) {
    unsigned eax = 0, ebx = 0, ecx = 0, edx = 0;
    return __get_cpuid(1, &eax, &ebx, &ecx, &edx) && (ecx & bit_F16C);
}

int cpu_variants(CpuVariant variants[MAX_CPU_VARIANTS]) {
    bool avx2 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") && has_f16c();
    variants[0] = (CpuVariant){&cpu_backend_sse2, true, &cpu_backward_sse2};
    variants[1] = (CpuVariant){&cpu_backend_avx, __builtin_cpu_supports("avx"), &cpu_backward_avx};
    variants[2] = (CpuVariant){&cpu_backend_avx2, avx2, &cpu_backward_avx2};
    variants[3] =
        (CpuVariant){&cpu_backend_avx512, avx2 && __builtin_cpu_supports("avx512f"), &cpu_backward_avx512};
    return 4;
}
#else
extern const Backend cpu_backend_neon;
extern const Backward cpu_backward_neon;

int cpu_variants(CpuVariant variants[MAX_CPU_VARIANTS]) {
    variants[0] = (CpuVariant){&cpu_backend_neon, true, &cpu_backward_neon};
    return 1;
}
#endif
