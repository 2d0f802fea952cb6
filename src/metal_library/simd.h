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

/// What the device combines in place of a T.
template <class T>
using Combined =
    conditional_t<rank<T> != integer_rank, float, conditional_t<sizeof(T) == 8, ulong, uint>>;

/// `is_ordered` says that the device takes integers for unsigned, and that it matters.
#define KERNLET_OPERATION(Name, name, result, is_ordered, scanned)                                 \
    struct Name : Componentwise<Name> {                                                            \
        template <class T> static KERNLET_INLINE T of(T a, T b) { return T(result); }              \
        template <bool scans, class T> static KERNLET_INLINE T across(T value) {                   \
            using C = Combined<T>;                                                                 \
            if constexpr (scans) {                                                                 \
                return T(intrinsic::scan_##scanned(C(value)));                                     \
            } else if constexpr (is_ordered && rank<T> == integer_rank && negative_values<T>) {    \
                constexpr C sign = C(1) << (8 * sizeof(C) - 1);                                    \
                return T(intrinsic::reduce_##name(C(value) ^ sign) ^ sign);                        \
            } else {                                                                               \
                return T(intrinsic::reduce_##name(C(value)));                                      \
            }                                                                                      \
        }                                                                                          \
    };
KERNLET_OPERATION(LaneSum, sum, a + b, false, sum)
KERNLET_OPERATION(LaneProduct, product, (a * b), false, product)
KERNLET_OPERATION(LaneAnd, and, (a & b), false, sum)
KERNLET_OPERATION(LaneOr, or, a | b, false, sum)
KERNLET_OPERATION(LaneXor, xor, a ^ b, false, sum)
KERNLET_OPERATION(LaneMin, min, metal::min(a, b), true, sum)
KERNLET_OPERATION(LaneMax, max, metal::max(a, b), true, sum)
#undef KERNLET_OPERATION

KERNLET_INLINE uint lane() { return built_in::thread_index_in_simdgroup(); }
KERNLET_INLINE uint lowest_bit(uint bits) { return intrinsic::count_bits(~bits & (bits - 1)); }

// These two undo what `thread_index_in_threadgroup` does for tensor cores.
KERNLET_INLINE uint device_lane(uint lane) {
    return intrinsic::has_tensor_cores() ? (lane & 17) | (lane & 6) << 1 | (lane & 8) >> 2 : lane;
}
KERNLET_INLINE uint ballot(bool vote) {
    const auto swapped = [](uint bits, uint mask, uint distance) {
        const uint differences = (bits ^ bits >> distance) & mask;
        return bits ^ differences ^ differences << distance;
    };
    const uint bits = intrinsic::ballot(vote);
    return intrinsic::has_tensor_cores() ? swapped(swapped(bits, 0x0c0c0c0c, 2), 0x00f000f0, 4)
                                         : bits;
}

/// The value of another lane where `is_active` says that there is one, and else zero.
template <class T> KERNLET_INLINE T from_lane(T value, uint source, bool is_active = true) {
    uint words[(sizeof(T) + 3) / 4];
    __builtin_memcpy(words, &value, sizeof(T));
    for (uint& word : words) {
        word =
            intrinsic::shuffled_or_zero(is_active, intrinsic::shuffle(word, device_lane(source)));
    }
    __builtin_memcpy((void*)&value, words, sizeof(T));
    return value;
}

/// Metal leaves what comes from an inactive lane undefined, but kernels rely on Apple's zero.
template <class T> KERNLET_INLINE T shuffle(T value, uint source) {
    return from_lane(value, source, intrinsic::ballot(true) >> device_lane(source) & 1);
}

/// The votes of this lane's run of `width`, from bit 0.
template <unsigned width> KERNLET_INLINE unsigned run_ballot(bool vote) {
    return ballot(vote) >> (lane() / width * width) & (~0u >> (32 - width));
}

template <unsigned width, class T> KERNLET_INLINE T run_shuffle(T value, unsigned source) {
    return shuffle(value, lane() / width * width + source % width);
}

/// The value `delta` lanes further on, or this lane's own where that is outside its run.
template <unsigned width, class T> KERNLET_INLINE T run_shift(T value, int delta) {
    const unsigned own = lane();
    return shuffle(value, own % width + delta < width ? own + delta : own);
}

/// The value `delta` lanes further on in a run of `modulo`, where `filling` stands on both sides.
template <class T> KERNLET_INLINE T shift_and_fill(T value, T filling, int delta, unsigned modulo) {
    modulo = metal::max(modulo, 1u);
    const unsigned own = lane() % modulo;
    const unsigned source = (lane() - own + (own + delta) % modulo) % 32;
    const T inside = shuffle(value, source);
    const T outside = shuffle(filling, source);
    return own + delta < modulo ? inside : outside;
}

/// Combines the values of a run's active lanes, or if it `scans` of those before this one. With
/// none the result is `total`.
template <class Operation, unsigned width, bool scans, class T>
KERNLET_INLINE T combine(T value, T total) {
    if constexpr (width == 32 && shape<T>::lanes > 1) {
        for (int i = 0; i < shape<T>::lanes; ++i) {
            total[i] = combine<Operation, width, scans>(value[i], total[i]);
        }
        return total;
    } else if constexpr (width == 32 && rank<T> != no_number) {
        if (!scans || !intrinsic::has_tensor_cores()) {
            return Operation::template across<scans>(value);
        }
    }
    const uint active = run_ballot<width>(true), own = lane() % width;
    for (uint source = 0; source < width; ++source) {
        const bool is_active = active >> source & 1;
        const T other = from_lane(value, lane() - own + (is_active ? source : own));
        if (is_active && (!scans || source < own)) {
            total = source == lowest_bit(active) ? other : Operation::apply(total, other);
        }
    }
    return total;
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
        return __kl::combine<__kl::Operation, width, false>(value, value);                         \
    }

#define KERNLET_SCAN(prefix, name, Operation, identity, width)                                     \
    KERNLET_REDUCE(prefix##_##name, Operation, width)                                              \
    template <class T> KERNLET_INLINE T prefix##_prefix_exclusive_##name(T value) {                \
        return __kl::combine<__kl::Operation, width, true>(value, T(identity));                    \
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
    KERNLET_SHUFFLE(prefix##_shuffle_xor, __kl::run_shuffle<width>(value, __kl::lane() ^ n))       \
    KERNLET_SHUFFLE(prefix##_shuffle_rotate_down,                                                  \
                    __kl::run_shuffle<width>(value, __kl::lane() + n))                             \
    KERNLET_SHUFFLE(prefix##_shuffle_rotate_up, __kl::run_shuffle<width>(value, __kl::lane() - n)) \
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
        return __kl::lowest_bit(__kl::run_ballot<width>(true)) == __kl::lane() % width;            \
    }                                                                                              \
    template <class T> KERNLET_INLINE T prefix##_broadcast_first(T value) {                        \
        return __kl::run_shuffle<width>(value, __kl::lowest_bit(__kl::run_ballot<width>(true)));   \
    }

KERNLET_LANE_FUNCTIONS(simd, 32)
KERNLET_LANE_FUNCTIONS(quad, 4)

#undef KERNLET_LANE_FUNCTIONS
#undef KERNLET_FILL
#undef KERNLET_SHUFFLE
#undef KERNLET_SCAN
#undef KERNLET_REDUCE

} // namespace metal
