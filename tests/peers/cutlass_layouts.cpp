// Works out the lists of tests/emulator/layout_cases.h with CUTLASS. Prints a line for each, which ends with
// how many of the emulator's values differ.
#include "kernels/dtype.h"
#include "tests/emulator/layout_cases.h"

#include <cinttypes>

// CuTe swizzles pointers, and asks this function for their addresses in the shared space.
alignas(1024) static char shared[256 << 10];
#define CUTE_CVTA_GENERIC_TO_SHARED_ACTIVATED 1
static size_t __cvta_generic_to_shared(const void *pointer) {
    return (const char *)pointer - shared;
}

#include <cute/tensor.hpp>

#include <cuda_fp8.h>
#include <cute/atom/copy_traits_sm90_tma_swizzle.hpp>

using namespace cute;
using GMMA::Major;

template <class Value> static void compare(LayoutCase list, Value value) {
    uint64_t digest = 0;
    int wrong = 0;
    for (int i = 0; i < list.count; i++) {
        digest = add_to_digest(digest, value(i));
        wrong += (uint32_t)value(i) != emulated_value(&list, i);
    }
    printf("%s %d %d %d %" PRIx64 " %016" PRIx64 " %d\n", list.kind, list.count, list.element_bytes,
           list.size, list.where, digest, wrong);
}

// The descriptors that CuTe would give wgmma for the first, second and last steps through a tile of B, and
// where it put the elements that they stand for. A has the same layouts.
template <class T, Major MAJOR, int N, class Atom, class Order> static void compare_tile(int start) {
    constexpr int DEPTH = 32 / sizeof(T), STEPS = 8;
    auto mma =
        make_tiled_mma(GMMA::ss_op_selector<T, T, float, Shape<_64, Int<N>, Int<DEPTH>>, MAJOR, MAJOR>());
    auto tile = make_tensor(make_smem_ptr((T *)(shared + start)),
                            tile_to_shape(Atom{}, Shape<Int<N>, Int<DEPTH * STEPS>>{}, Order{}));
    auto descriptors = mma.get_slice(0).partition_fragment_B(tile);
    for (int step : {0, 1, STEPS - 1}) {
        LayoutCase list = {"", N * DEPTH, sizeof(T), N, descriptors(0, 0, step).desc_};
        strcpy(list.kind, MAJOR == Major::K ? "k_major" : "mn_major");
        compare(list, [&](int i) { return __cvta_generic_to_shared(&tile(i % N, step * DEPTH + i / N)); });
    }
}

template <template <class, Major> class Atom> static void compare_swizzle() {
    using Down = Step<_1, _2>;
    using Across = Step<_2, _1>;
    compare_tile<half_t, Major::K, 64, Atom<half_t, Major::K>, Across>(0x400);
    compare_tile<bfloat16_t, Major::K, 128, Atom<bfloat16_t, Major::K>, Down>(0x2FC00);
    compare_tile<float_e4m3_t, Major::K, 256, Atom<float_e4m3_t, Major::K>, Down>(0x1C00);
    compare_tile<half_t, Major::MN, 128, Atom<half_t, Major::MN>, Down>(0x20800);
    compare_tile<bfloat16_t, Major::MN, 256, Atom<bfloat16_t, Major::MN>, Across>(0x8C00);

    using Bytes = Atom<uint8_t, Major::K>;
    constexpr int SPAN = size<1>(Bytes{}), START = 0xC00;
    auto box = make_tensor(make_smem_ptr((uint8_t *)shared + START),
                           tile_to_shape(Bytes{}, Shape<_64, Int<SPAN>>{}));
    int mode = (int)cute::detail::get_tma_swizzle_bits(get_swizzle_portion(Bytes{}));
    compare({"box", 64 * SPAN, 1, mode, START},
            [&](int i) { return __cvta_generic_to_shared(&box(i / SPAN, i % SPAN)); });
}

template <class T, int N> static void compare_fragments() {
    using Traits =
        MMA_Traits<decltype(GMMA::rs_op_selector<T, T, float, Shape<_64, Int<N>, Int<32 / sizeof(T)>>>())>;
    typename Traits::ALayout a;
    typename Traits::CLayout d;
    compare({"left_operand", size(a), sizeof(T), N, 0}, [&](int i) { return a(i % 128, i / 128); });
    compare({"accumulator", size(d), sizeof(float), N, 0}, [&](int i) { return d(i % 128, i / 128); });
}

int main() {
    compare_swizzle<GMMA::Layout_INTER_Atom>();
    compare_swizzle<GMMA::Layout_SW32_Atom>();
    compare_swizzle<GMMA::Layout_SW64_Atom>();
    compare_swizzle<GMMA::Layout_SW128_Atom>();
    compare_fragments<half_t, 64>();
    compare_fragments<bfloat16_t, 256>();
    compare_fragments<float_e4m3_t, 128>();
    compare({"widened", 256, 1, 0, 0}, [](int i) {
        float value = float_e4m3_t::bitcast(i);
        return float_bits(value == value ? value : NAN);
    });
    compare({"narrowed", NARROWING_INPUTS, 1, 0, 0},
            [](int i) { return __nv_cvt_float_to_fp8(narrowing_input(i), __NV_SATFINITE, __NV_E4M3); });
}
