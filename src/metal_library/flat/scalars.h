// What the C++ that compiler/emit writes needs on both targets. Such a translation unit has:
//
//   1. the macros KERNLET_CUDA and KERNLET_CPU (0 or 1), KERNLET_LANES and KERNLET_GROUP_SIZE
//   2. contract.h, and those headers of this folder that it uses
//   3. `run`, which is the kernel for one vector of threads or for one thread, and `kernlet_main`

#ifndef KERNLET_INLINE
#define KERNLET_INLINE inline __attribute__((always_inline))
#define KERNLET_CONSTANT
#define KERNLET_EXPORT extern "C" __attribute__((visibility("default")))
#endif

/// Defines `name::of<R>(a, b, c)`, where the operands have one type T and the last may be left out.
#define KERNLET_OPERATION(name, ...)                                                               \
    struct name {                                                                                  \
        template <class R, class T> static KERNLET_INLINE R of(T a, T b = T(), T c = T()) {        \
            __VA_ARGS__;                                                                           \
        }                                                                                          \
    };

/// Defines an operator for reductions and scans.
#define KERNLET_OPERATOR(name, ...)                                                                \
    struct name {                                                                                  \
        template <class T> static KERNLET_INLINE T apply(T a, T b) { return __VA_ARGS__; }         \
    };
#define KERNLET_OPERATORS                                                                          \
    KERNLET_OPERATOR(Sum, a + b)                                                                   \
    KERNLET_OPERATOR(Product, a* b)                                                                \
    KERNLET_OPERATOR(Least, minimum::of<T>(a, b))                                                  \
    KERNLET_OPERATOR(Most, maximum::of<T>(a, b))                                                   \
    KERNLET_OPERATOR(And, a& b)                                                                    \
    KERNLET_OPERATOR(Or, a | b)                                                                    \
    KERNLET_OPERATOR(Xor, a ^ b)

namespace kernlet::flat {

using namespace execution;
using i8 = signed char;
using u16 = unsigned short;
using i32 = int;
using i64 = long long;
using f32 = float;
using f64 = double;

template <class T> constexpr bool is_real = T(0.5) != T(0);

template <class T, u32 count, u32 alignment = alignof(T)> struct alignas(alignment) Many {
    T at[count];
};

constexpr u32 volume(u32 x, u32 y, u32 z) { return x * y * z; }
constexpr u32 group_threads = volume(KERNLET_GROUP_SIZE);

/// Where a thread is, or the first lane of a vector. Along rows, `local` is its place in the grid.
struct Place {
    Index3 group, local;
    u32 index;
    Index3 groups, wanted;
};

template <class T> KERNLET_INLINE const T& slot(const Grid& block, u64 offset) {
    return *(const T*)((const u8*)&block + offset);
}

KERNLET_INLINE u8* bytes(const void* start) { return (u8*)start; }

/// Indices have 32 bits, so a longer array counts as the longest that they reach.
template <u64 offset, u64 stride> KERNLET_INLINE u32 element_count(u64 size) {
    const u64 count = size < offset ? 0 : (size - offset) / stride;
    return count > ~0u ? ~0u : u32(count);
}

} // namespace kernlet::flat
