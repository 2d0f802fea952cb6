// <metal_array>.

namespace metal {
template <class T, size_t N> struct array {
    using value_type = T;
    using size_type = size_t;

    T __elements[N];

    KERNLET_INLINE constexpr T& operator[](size_t i) { return __elements[i]; }
    KERNLET_INLINE constexpr const T& operator[](size_t i) const { return __elements[i]; }
    constexpr size_t size() const { return N; }
    constexpr size_t max_size() const { return N; }
    constexpr bool empty() const { return false; }

#define KERNLET_ARRAY_ACCESS(qualifier)                                                            \
    constexpr qualifier T* data() qualifier { return __elements; }                                 \
    constexpr qualifier T* begin() qualifier { return __elements; }                                \
    constexpr qualifier T* end() qualifier { return __elements + N; }                              \
    constexpr qualifier T& front() qualifier { return __elements[0]; }                             \
    constexpr qualifier T& back() qualifier { return __elements[N - 1]; }
    KERNLET_ARRAY_ACCESS()
    KERNLET_ARRAY_ACCESS(const)
};
} // namespace metal
