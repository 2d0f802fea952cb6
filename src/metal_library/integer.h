// <metal_integer>.

namespace __kl {
template <class T> using unsigned_of = with_integers<T, false>;
template <class T> constexpr uint width = 8 * sizeof(T);
template <class T> constexpr T highest = T(unsigned_of<T>(-1) >> negative_values<T>);
template <class T> constexpr T lowest = T(~highest<T>);

KERNLET_INLINE int leading_zeros(uint x) { return 31 - intrinsic::highest_bit(x); }
KERNLET_INLINE int leading_zeros(ulong x) {
    return x >> 32 ? leading_zeros(uint(x >> 32)) : 32 + leading_zeros(uint(x));
}
KERNLET_INLINE int ones(uint x) { return intrinsic::count_bits(x); }
KERNLET_INLINE int ones(ulong x) { return ones(uint(x)) + ones(uint(x >> 32)); }
KERNLET_INLINE uint reversed(uint x) { return intrinsic::reverse_bits(x); }

KERNLET_INLINE ulong high_product(ulong x, ulong y) {
    const ulong first = (x >> 32) * uint(y) + (ulong(uint(x)) * uint(y) >> 32);
    const ulong second = uint(x) * (y >> 32) + uint(first);
    return (x >> 32) * (y >> 32) + (first >> 32) + (second >> 32);
}
KERNLET_INLINE long high_product(long x, long y) {
    return high_product(ulong(x), ulong(y)) - (x >> 63 & y) - (y >> 63 & x);
}
KERNLET_INLINE ulong reversed(ulong x) {
    return ulong(reversed(uint(x))) << 32 | reversed(uint(x >> 32));
}

/// The bits of x in a uint or a ulong, where arithmetic wraps around.
template <class T> KERNLET_INLINE constexpr auto word(T x) {
    return conditional_t<sizeof(T) == 8, ulong, uint>(unsigned_of<T>(x));
}
template <class T> constexpr uint spare_bits = width<decltype(word(T()))> - width<T>;

template <class T> KERNLET_INLINE T clz_of(T x) { return leading_zeros(word(x)) - spare_bits<T>; }
template <class T> KERNLET_INLINE T popcount_of(T x) { return ones(word(x)); }
template <class T> KERNLET_INLINE T ctz_of(T x) { return popcount_of(T(~x & (word(x) - 1))); }
template <class T> KERNLET_INLINE T reverse_bits_of(T x) {
    return reversed(word(x)) >> spare_bits<T>;
}
template <class T> KERNLET_INLINE T rotate_of(T x, T count) {
    return word(x) << (count & (width<T> - 1)) | word(x) >> (-word(count) & (width<T> - 1));
}
template <class T> KERNLET_INLINE T hadd_of(T x, T y) { return (x >> 1) + (y >> 1) + (x & y & 1); }
template <class T> KERNLET_INLINE T rhadd_of(T x, T y) {
    return (x >> 1) + (y >> 1) + ((x | y) & 1);
}
template <class T> KERNLET_INLINE T addsat_of(T x, T y) {
    const T sum = word(x) + word(y);
    return y < 0 ? (sum > x ? lowest<T> : sum) : (sum < x ? highest<T> : sum);
}
template <class T> KERNLET_INLINE T subsat_of(T x, T y) {
    const T difference = word(x) - word(y);
    return y < 0 ? (difference < x ? highest<T> : difference)
                 : (difference > x ? lowest<T> : difference);
}
template <class T> KERNLET_INLINE T mulhi_of(T x, T y) {
    using Wide = conditional_t<negative_values<T>, long, ulong>;
    if constexpr (sizeof(T) == 8) {
        return high_product(Wide(x), Wide(y));
    } else {
        return Wide(x) * Wide(y) >> width<T>;
    }
}
template <class T> KERNLET_INLINE T madhi_of(T x, T y, T z) {
    return word(mulhi_of(x, y)) + word(z);
}
template <class T> KERNLET_INLINE T madsat_of(T x, T y, T z) {
    const unsigned_of<T> product = word(x) * word(y), low = product + word(z);
    const T high = word(mulhi_of(x, y)) + (low < product) - (z < 0);
    const bool fits = high == (T(low) < 0 ? T(-1) : T(0));
    return fits ? T(low) : high < 0 ? lowest<T> : highest<T>;
}
template <class T> KERNLET_INLINE T mul24_of(T x, T y) { return word(x) * word(y); }
template <class T> KERNLET_INLINE T mad24_of(T x, T y, T z) { return word(x) * word(y) + word(z); }
} // namespace __kl

namespace metal {
#define KERNLET_INTEGER(name) KERNLET_LANEWISE(name, integer_t, __kl::name##_of)
KERNLET_INTEGER(addsat)
KERNLET_INTEGER(clz)
KERNLET_INTEGER(ctz)
KERNLET_INTEGER(hadd)
KERNLET_INTEGER(mad24)
KERNLET_INTEGER(madhi)
KERNLET_INTEGER(madsat)
KERNLET_INTEGER(mul24)
KERNLET_INTEGER(mulhi)
KERNLET_INTEGER(popcount)
KERNLET_INTEGER(reverse_bits)
KERNLET_INTEGER(rhadd)
KERNLET_INTEGER(rotate)
KERNLET_INTEGER(subsat)

template <class A, class B, class V = __kl::integer_t<A, B>> KERNLET_INLINE auto absdiff(A a, B b) {
    using R = __kl::unsigned_of<V>;
    return R(R(max(V(a), V(b))) - R(min(V(a), V(b))));
}

template <class A, class V = __kl::integer_t<A>>
KERNLET_INLINE V extract_bits(A x, uint offset, uint bits) {
    using T = __kl::scalar_of<V>;
    const auto lane = [=](T p) {
        const uint unused = __kl::width<T> - bits;
        return bits == 0 ? T(0) : T(T(__kl::word(p) << (unused - offset)) >> unused);
    };
    return __kl::each<V>(lane, V(x));
}

template <class A, class B, class V = __kl::integer_t<A, B>>
KERNLET_INLINE V insert_bits(A base, B insert, uint offset, uint bits) {
    using T = __kl::scalar_of<V>;
    const auto lane = [=](T p, T q) {
        if (bits == 0) {
            return p;
        }
        const auto mask = __kl::word(T(-1)) >> (__kl::width<T> - bits) << offset;
        return T((p & ~mask) | (__kl::word(q) << offset & mask));
    };
    return __kl::each<V>(lane, V(base), V(insert));
}
} // namespace metal
