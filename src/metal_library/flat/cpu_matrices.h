// The product of cooperative matrices on cpu.

namespace kernlet::flat {

/// The operands are the vectors of a, b and c, each by rows. `shape` is m, n and k, a byte each.
template <u32 shape, class V, u32 count>
__attribute__((noinline)) auto multiply_rows(const Many<V, count>& operands) {
    constexpr u32 m = shape >> 16, n = shape >> 8 & 255, k = shape & 255;
    using Row = Of<Element<V>, n>;
    const auto* a = (const Element<V>*)operands.at;
    const auto* b = (const Row*)(a + m * k);
    const Row* c = b + k;
    Many<V, m * n / lanes> result;
    // Four rows at a time, so that no sum waits for its last step.
    for (u32 first = 0; first < m; first += 4) {
        Row sums[] = {c[first], c[first + 1], c[first + 2], c[first + 3]};
        for (u32 step = 0; step < k; ++step) {
#pragma GCC unroll 4
            for (u32 i = 0; i < 4; ++i) {
                sums[i] = sums[i] + spread<Row>(a[(first + i) * k + step]) * b[step];
            }
        }
#pragma GCC unroll 4
        for (u32 i = 0; i < 4; ++i) {
            ((Row*)result.at)[first + i] = sums[i];
        }
    }
    return result;
}

template <u32 shape, class V, class... Rest>
KERNLET_INLINE auto matrix_product(V first, Rest... rest) {
    return multiply_rows<shape>(Many<V, 1 + sizeof...(Rest)>{first, rest...});
}

} // namespace kernlet::flat
