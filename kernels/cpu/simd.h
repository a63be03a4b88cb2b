// The only file that knows instruction sets. The kernels are compiled once for each, with VARIANT as its
// name.
#pragma once

#include "kernels/dtype.h"

#include <stdbool.h>

#if defined(__x86_64__)
#include <immintrin.h>
#elif defined(__aarch64__)
#include <arm_neon.h>
#endif

// A tile of a matrix product keeps ACCUMULATORS vectors in registers. PORTABLE_LANES builds the 16-lane logic
// from narrower vectors, so that it is tested on hosts without AVX-512.
#if defined(PORTABLE_LANES) || defined(__AVX512F__)
enum { LANES = 16, TILE_ROWS = 6, ACCUMULATORS = 24 };
#elif defined(__AVX2__)
enum { LANES = 8, TILE_ROWS = 6, ACCUMULATORS = 12 };
#elif defined(__AVX__)
enum { LANES = 8, TILE_ROWS = 4, ACCUMULATORS = 8 };
#elif defined(__aarch64__)
enum { LANES = 4, TILE_ROWS = 5, ACCUMULATORS = 20 };
#else
enum { LANES = 4, TILE_ROWS = 4, ACCUMULATORS = 8 };
#endif

#if defined(__F16C__) || defined(__aarch64__)
enum { NATIVE_F16 = true };
#else
enum { NATIVE_F16 = false };
#endif

#define JOIN_NAMES(name, variant) name##_##variant
#define EXPAND_AND_JOIN(name, variant) JOIN_NAMES(name, variant)
#define PER_VARIANT(name) EXPAND_AND_JOIN(name, VARIANT)

#define INLINE static inline __attribute__((always_inline))
#define UNROLLED _Pragma("GCC unroll 16")

typedef float Vec __attribute__((vector_size(LANES * 4)));
typedef int32_t Ints __attribute__((vector_size(LANES * 4)));
typedef uint32_t Bits __attribute__((vector_size(LANES * 4)));

INLINE Vec vec_load(const float *from) {
    Vec vector;
    memcpy(&vector, from, sizeof vector);
    return vector;
}

INLINE void vec_store(float *to, Vec vector) {
    memcpy(to, &vector, sizeof vector);
}

// Into L2, where far more fetches can be on their way than to L1. The address need not be valid.
INLINE void prefetch(uintptr_t address) {
    __builtin_prefetch((const void *)address, 0, 2);
}

// A long run of memory is read fastest by the processor's own prefetcher, given a start in each page ahead.
enum { CACHE_LINE = 64, MEMORY_PAGE = 4096, PRIMED_BYTES = 512 };

INLINE Vec vec_splat(float value) {
    return value - (Vec){0};
}

// The first `count` lanes from memory, and `padding` in the others.
INLINE Vec vec_load_some(const float *from, int count, float padding) {
    if (count >= LANES)
        return vec_load(from);
    Vec vector = vec_splat(padding);
    memcpy(&vector, from, count * sizeof(float));
    return vector;
}

INLINE void vec_store_some(float *to, int count, Vec vector) {
    if (count >= LANES)
        vec_store(to, vector);
    else
        memcpy(to, &vector, count * sizeof(float));
}

// a * b + c, rounded once where the instruction set can.
INLINE Vec vec_fma(Vec a, Vec b, Vec c) {
#if defined(__AVX512F__)
    return _mm512_fmadd_ps(a, b, c);
#elif defined(__AVX2__)
    return _mm256_fmadd_ps(a, b, c);
#elif defined(__aarch64__) && !defined(PORTABLE_LANES)
    return vfmaq_f32(c, a, b);
#else
    return a * b + c;
#endif
}

// A NaN in `b` comes through.
INLINE Vec vec_max(Vec a, Vec b) {
#if defined(PORTABLE_LANES)
    Ints first = a > b;
    return (Vec)((first & (Ints)a) | (~first & (Ints)b));
#elif defined(__AVX512F__)
    return _mm512_max_ps(a, b);
#elif defined(__AVX__)
    return _mm256_max_ps(a, b);
#elif defined(__aarch64__)
    return vmaxq_f32(a, b);
#else
    return _mm_max_ps(a, b);
#endif
}

INLINE bool vec_any_above(Vec a, float limit) {
#if defined(PORTABLE_LANES)
    bool any = false;
    for (int i = 0; i < LANES; i++)
        any |= a[i] > limit;
    return any;
#elif defined(__AVX512F__)
    return _mm512_cmp_ps_mask(a, vec_splat(limit), _CMP_GT_OQ);
#elif defined(__AVX__)
    return _mm256_movemask_ps(_mm256_cmp_ps(a, vec_splat(limit), _CMP_GT_OQ));
#elif defined(__aarch64__)
    return vmaxvq_u32(vcgtq_f32(a, vec_splat(limit)));
#else
    return _mm_movemask_ps(_mm_cmpgt_ps(a, vec_splat(limit)));
#endif
}

// Sixteen-bit values, each in the low half of a lane.
INLINE Bits bits_load_halves(const uint16_t *from) {
#if defined(PORTABLE_LANES)
    Bits bits;
    for (int i = 0; i < LANES; i++)
        bits[i] = from[i];
    return bits;
#elif defined(__AVX512F__)
    return (Bits)_mm512_cvtepu16_epi32(_mm256_loadu_si256((const __m256i *)from));
#elif defined(__AVX2__)
    return (Bits)_mm256_cvtepu16_epi32(_mm_loadu_si128((const __m128i *)from));
#elif defined(__AVX__)
    __m128i halves = _mm_loadu_si128((const __m128i *)from), zero = _mm_setzero_si128();
    return (Bits)_mm256_set_m128i(_mm_unpackhi_epi16(halves, zero), _mm_unpacklo_epi16(halves, zero));
#elif defined(__aarch64__)
    return vmovl_u16(vld1_u16(from));
#else
    return (Bits)_mm_unpacklo_epi16(_mm_loadl_epi64((const __m128i *)from), _mm_setzero_si128());
#endif
}

// Each half's sign, then three ones, then its other bits. AVX shifts no more than 128 bits at once.
INLINE Bits bits_spread_halves(const uint16_t *from) {
#if defined(__AVX__) && !defined(__AVX2__) && !defined(PORTABLE_LANES)
    __m128i halves = _mm_loadu_si128((const __m128i *)from), low = _mm_slli_epi16(halves, 13);
    __m128i high = _mm_or_si128(_mm_srai_epi16(halves, 3), _mm_set1_epi16(0x7000));
    return (Bits)_mm256_set_m128i(_mm_unpackhi_epi16(low, high), _mm_unpacklo_epi16(low, high));
#else
    return (Bits)((Ints)(bits_load_halves(from) << 16) >> 3) | 0x70000000;
#endif
}

INLINE Vec vec_load_f16(const uint16_t *from) {
#if defined(__AVX512F__)
    return _mm512_cvtph_ps(_mm256_loadu_si256((const __m256i *)from));
#elif defined(__F16C__)
    return _mm256_cvtph_ps(_mm_loadu_si128((const __m128i *)from));
#elif defined(__aarch64__) && !defined(PORTABLE_LANES)
    return vcvt_f32_f16(vreinterpret_f16_u16(vld1_u16(from)));
#else
    // The exponent's five bits go under three ones, so that infinities and NaNs stay what they are. A
    // subnormal comes out as if it had a leading one, and a subtraction removes it: multiplying real
    // subnormals takes a slow path on old cores.
    Vec value = (Vec)bits_spread_halves(from) * 0x1p-112f;
    Vec size = (Vec)((Bits)value & 0x7FFFFFFF), excess = vec_max((Vec){0}, 0x1p-14f - size);
    return (Vec)((Bits)(size - excess) | ((Bits)value ^ (Bits)size));
#endif
}

INLINE Vec vec_load_as(const void *data, Dtype type, size_t index) {
    if (type == DTYPE_F32)
        return vec_load((const float *)data + index);
    const uint16_t *halves = (const uint16_t *)data + index;
    return type == DTYPE_F16 ? vec_load_f16(halves) : (Vec)(bits_load_halves(halves) << 16);
}

INLINE void vec_store_as(void *data, Dtype type, size_t index, Vec vector) {
#if defined(__AVX512F__)
    if (type == DTYPE_F16) {
        _mm256_storeu_si256((__m256i *)((uint16_t *)data + index), _mm512_cvtps_ph(vector, 0));
        return;
    }
#elif defined(__F16C__)
    if (type == DTYPE_F16) {
        _mm_storeu_si128((__m128i *)((uint16_t *)data + index), _mm256_cvtps_ph(vector, 0));
        return;
    }
#endif
    for (int i = 0; i < LANES; i++)
        dtype_set(data, type, index + i, vector[i]);
}

INLINE float vec_sum(Vec vector) {
    UNROLLED
    for (int width = LANES / 2; width; width /= 2) {
        UNROLLED
        for (int i = 0; i < width; i++)
            vector[i] += vector[i + width];
    }
    return vector[0];
}

INLINE float vec_largest(Vec vector) {
    float largest = vector[0];
    UNROLLED
    for (int i = 1; i < LANES; i++)
        largest = vector[i] > largest ? vector[i] : largest;
    return largest;
}

#define LOG2_E 1.44269504f

// 2 to the power x, for x up to 127, to about one part in ten million. Exactly 0 from -127 down.
INLINE Vec vec_exp2(Vec x) {
    // Adding this leaves the biased exponent of the nearest power of two in the low bits.
    const float rounder = 0x1.8p23f + 127;
    x = vec_max(vec_splat(-127), x);
    Vec rounded = x + rounder, fraction = x - (rounded - rounder);
    static const float coefficients[] = {0.00967151281f, 0.0555073374f, 0.240222421f, 0.693146978f, 1};
    Vec power = vec_splat(0.00132647272f);
    UNROLLED
    for (int i = 0; i < 5; i++)
        power = vec_fma(power, fraction, vec_splat(coefficients[i]));
    return power * (Vec)((Bits)rounded << 23);
}
