// SIMD-group and quad-group functions. Only the lanes that make a call together take part in it.

namespace __kl {

/// Applies `Scalar` to two numbers, or to each pair of components.
template <class Scalar> struct Componentwise {
    template <class T> static KERNLET_INLINE T apply(T a, T b) { return T(Scalar::of(a, b)); }
    template <class T, int N, bool packed>
    static KERNLET_INLINE vector<T, N, packed> apply(vector<T, N, packed> a,
                                                     vector<T, N, packed> b) {
        for (int i = 0; i < N; ++i) {
            a[i] = T(Scalar::of(T(a[i]), T(b[i])));
        }
        return a;
    }
};

#define KERNLET_OPERATION(Name, result)                                                            \
    struct Name : Componentwise<Name> {                                                            \
        template <class T> static KERNLET_INLINE T of(T a, T b) { return T(result); }              \
    };
KERNLET_OPERATION(LaneSum, a + b)
KERNLET_OPERATION(LaneProduct, (a * b))
KERNLET_OPERATION(LaneAnd, (a & b))
KERNLET_OPERATION(LaneOr, a | b)
KERNLET_OPERATION(LaneXor, a ^ b)
KERNLET_OPERATION(LaneMin, metal::min(a, b))
KERNLET_OPERATION(LaneMax, metal::max(a, b))
#undef KERNLET_OPERATION

/// The votes of this lane's run of `width`, from bit 0.
template <unsigned width> KERNLET_INLINE unsigned run_ballot(bool vote) {
    return execution::ballot(vote) >> (execution::lane() / width * width) & (~0u >> (32 - width));
}

template <unsigned width, class T> KERNLET_INLINE T run_shuffle(T value, unsigned source) {
    return execution::shuffle(value, execution::lane() / width * width + source % width);
}

/// The value `delta` lanes further on, or this lane's own where that is outside its run.
template <unsigned width, class T> KERNLET_INLINE T run_shift(T value, int delta) {
    const unsigned own = execution::lane();
    return execution::shuffle(value, own % width + delta < width ? own + delta : own);
}

/// The value `delta` lanes further on in a run of `modulo`, where `filling` stands on both sides.
template <class T> KERNLET_INLINE T shift_and_fill(T value, T filling, int delta, unsigned modulo) {
    modulo = safe_divisor(1u, modulo);
    const unsigned own = execution::lane() % modulo;
    const unsigned source = (execution::lane() - own + (own + delta) % modulo) % 32;
    const T inside = execution::shuffle(value, source);
    const T outside = execution::shuffle(filling, source);
    return own + delta < modulo ? inside : outside;
}

template <class Bits, unsigned width> class Vote {
  public:
    using vote_t = Bits;

    explicit constexpr Vote(vote_t bits = 0) : bits_(bits) {}
    explicit constexpr operator vote_t() const { return bits_; }
    constexpr bool all() const { return (bits_ & lanes) == lanes; }
    constexpr bool any() const { return (bits_ & lanes) != 0; }

  private:
    static constexpr vote_t lanes = ~0u >> (32 - width);
    vote_t bits_;
};

} // namespace __kl

namespace metal {

using simd_vote = __kl::Vote<ulong, 32>;
using quad_vote = __kl::Vote<ushort, 4>;

/// Apple's test for the types that its own SIMD-group functions take. Here they take any.
template <class T> struct __is_valid_simdgroup_type {
    static constexpr bool value =
        is_same_v<T, half> || is_same_v<T, float> ||
        (is_integral_v<T> && !is_same_v<T, bool> && sizeof(T) <= sizeof(int));
};
template <class T, int N>
struct __is_valid_simdgroup_type<vec<T, N>> : __is_valid_simdgroup_type<T> {};

#define KERNLET_REDUCE(name, Operation, width)                                                     \
    template <class T> KERNLET_INLINE T name(T value) {                                            \
        return execution::reduce<__kl::Operation, width>(value);                                   \
    }

#define KERNLET_SCAN(prefix, name, Operation, identity, width)                                     \
    KERNLET_REDUCE(prefix##_##name, Operation, width)                                              \
    template <class T> KERNLET_INLINE T prefix##_prefix_exclusive_##name(T value) {                \
        return execution::scan<__kl::Operation, width>(value, T(identity));                        \
    }                                                                                              \
    template <class T> KERNLET_INLINE T prefix##_prefix_inclusive_##name(T value) {                \
        return __kl::Operation::apply(prefix##_prefix_exclusive_##name<T>(value), value);          \
    }

#define KERNLET_SHUFFLE(name, ...)                                                                 \
    template <class T> KERNLET_INLINE T name(T value, ushort n) { return __VA_ARGS__; }

#define KERNLET_FILL(name, sign, width)                                                            \
    template <class T>                                                                             \
    KERNLET_INLINE T name(T value, T filling, ushort n, ushort modulo = width) {                   \
        return __kl::shift_and_fill(value, filling, sign n, modulo);                               \
    }

#define KERNLET_LANE_FUNCTIONS(prefix, width)                                                      \
    KERNLET_SCAN(prefix, sum, LaneSum, 0, width)                                                   \
    KERNLET_SCAN(prefix, product, LaneProduct, 1, width)                                           \
    KERNLET_REDUCE(prefix##_min, LaneMin, width)                                                   \
    KERNLET_REDUCE(prefix##_max, LaneMax, width)                                                   \
    KERNLET_REDUCE(prefix##_and, LaneAnd, width)                                                   \
    KERNLET_REDUCE(prefix##_or, LaneOr, width)                                                     \
    KERNLET_REDUCE(prefix##_xor, LaneXor, width)                                                   \
    KERNLET_SHUFFLE(prefix##_shuffle, __kl::run_shuffle<width>(value, n))                          \
    KERNLET_SHUFFLE(prefix##_broadcast, __kl::run_shuffle<width>(value, n))                        \
    KERNLET_SHUFFLE(prefix##_shuffle_xor, __kl::run_shuffle<width>(value, execution::lane() ^ n))  \
    KERNLET_SHUFFLE(prefix##_shuffle_rotate_down,                                                  \
                    __kl::run_shuffle<width>(value, execution::lane() + n))                        \
    KERNLET_SHUFFLE(prefix##_shuffle_rotate_up,                                                    \
                    __kl::run_shuffle<width>(value, execution::lane() - n))                        \
    KERNLET_SHUFFLE(prefix##_shuffle_down, __kl::run_shift<width>(value, n))                       \
    KERNLET_SHUFFLE(prefix##_shuffle_up, __kl::run_shift<width>(value, -n))                        \
    KERNLET_FILL(prefix##_shuffle_and_fill_down, +, width)                                         \
    KERNLET_FILL(prefix##_shuffle_and_fill_up, -, width)                                           \
    KERNLET_INLINE prefix##_vote prefix##_ballot(bool vote) {                                      \
        return prefix##_vote(__kl::run_ballot<width>(vote));                                       \
    }                                                                                              \
    KERNLET_INLINE prefix##_vote prefix##_active_threads_mask() { return prefix##_ballot(true); }  \
    KERNLET_INLINE bool prefix##_any(bool vote) { return __kl::run_ballot<width>(vote) != 0; }     \
    KERNLET_INLINE bool prefix##_all(bool vote) { return !prefix##_any(!vote); }                   \
    KERNLET_INLINE bool prefix##_is_helper_thread() { return false; }                              \
    KERNLET_INLINE bool prefix##_is_first() {                                                      \
        return execution::lowest_bit(__kl::run_ballot<width>(true)) == execution::lane() % width;  \
    }                                                                                              \
    template <class T> KERNLET_INLINE T prefix##_broadcast_first(T value) {                        \
        return __kl::run_shuffle<width>(value,                                                     \
                                        execution::lowest_bit(__kl::run_ballot<width>(true)));     \
    }

KERNLET_LANE_FUNCTIONS(simd, 32)
KERNLET_LANE_FUNCTIONS(quad, 4)

#undef KERNLET_LANE_FUNCTIONS
#undef KERNLET_FILL
#undef KERNLET_SHUFFLE
#undef KERNLET_SCAN
#undef KERNLET_REDUCE

} // namespace metal
