// What Apple's compiler has from C and from clang, and NVRTC lacks.

namespace __kl {
/// Lets any type stand before braces.
template <class T> using same = T;

/// Becomes whatever type is wanted, zeroed and then filled in by `assign`.
template <class Assign> struct designators {
    Assign assign;

    template <class T> KERNLET_INLINE constexpr operator T() const {
        T value{};
        assign(value);
        return value;
    }
};
template <class Assign> constexpr designators<Assign> designated(Assign assign) { return {assign}; }
} // namespace __kl

#if KERNLET_CUDA
constexpr int __builtin_popcount(uint x) { return x ? 1 + __builtin_popcount(x & (x - 1)) : 0; }
constexpr int __builtin_ctz(uint x) { return __builtin_popcount(~x & (x - 1)); }
constexpr int __builtin_clz(uint x) { return x ? __builtin_clz(x >> 1) - 1 : 32; }
#endif
