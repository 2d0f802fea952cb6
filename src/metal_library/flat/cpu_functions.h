// The simple functions that generated kernels call on cpu. T is a scalar or a native vector.

namespace kernlet::flat {

template <class V> constexpr bool is_single = sizeof(Element<V>) == 4;
template <class V> KERNLET_INLINE Element<V> at_lane(V vector, u32 which) {
    if constexpr (lanes_in<V> == 1) {
        return vector;
    } else {
        return vector[which];
    }
}

/// The body of an operation that applies a scalar function to each lane's `x`, `y` and `z`. Where
/// the processor has that function for vectors, compilers make one instruction of it.
#define KERNLET_EACH_LANE(function, ...)                                                           \
    build<R>([&](u32 l) KERNLET_ALWAYS {                                                           \
        const Element<T> x = at_lane(a, l), y = at_lane(b, l), z = at_lane(c, l);                  \
        if constexpr (is_single<T>) {                                                              \
            return __builtin_##function##f(__VA_ARGS__);                                           \
        } else {                                                                                   \
            return __builtin_##function(__VA_ARGS__);                                              \
        }                                                                                          \
    })

template <class T> KERNLET_INLINE Unsigned<T> sign_of(T x) {
    return as<Unsigned<T>>(x) & as<Unsigned<T>>(spread<T>(-0.0));
}
template <class T> KERNLET_INLINE T flip_sign(T x, Unsigned<T> sign) {
    return as<T>(as<Unsigned<T>>(x) ^ sign);
}

KERNLET_OPERATION(negate, return -a)
KERNLET_OPERATION(absolute, return flip_sign(a, sign_of(a)))
KERNLET_OPERATION(minimum, return a == a ? (b < a ? b : a) : b)
KERNLET_OPERATION(maximum, return a == a ? (a < b ? b : a) : b)
KERNLET_OPERATION(ceil, return KERNLET_EACH_LANE(ceil, x))
KERNLET_OPERATION(floor, return KERNLET_EACH_LANE(floor, x))
KERNLET_OPERATION(rint, return KERNLET_EACH_LANE(nearbyint, x))
KERNLET_OPERATION(trunc, return KERNLET_EACH_LANE(trunc, x))
KERNLET_OPERATION(sqrt, return KERNLET_EACH_LANE(sqrt, x))
#if defined(__FMA__) || defined(__aarch64__)
KERNLET_OPERATION(fma, return KERNLET_EACH_LANE(fma, x, y, z))
#else
KERNLET_OPERATION(fma, return a * b + c)
#endif
template <class T> KERNLET_INLINE T inverse_root(T a) {
#if defined(__AVX512VL__)
    // One step of Newton's method brings 14 bits to about an ulp, and spares the slow divider.
    if constexpr (is_single<T>) {
        T guess;
        asm("vrsqrt14ps %1, %0" : "=v"(guess) : "v"(a));
        const T error = fma::of<T>(a * guess, -guess, spread<T>(1));
        // For zero and infinity the guess is exact, and the error is not a number.
        return error == error ? fma::of<T>(error, guess * 0.5f, guess) : guess;
    }
#endif
    return 1 / sqrt::of<T>(a);
}
KERNLET_OPERATION(rsqrt, return inverse_root(a))
// The product passes through memory, where no compiler fuses it with a sum.
KERNLET_OPERATION(rounded_product, c = a * b; asm("" : "+m"(c)); return c)
KERNLET_OPERATION(ldexp, return KERNLET_EACH_LANE(ldexp, x, int(y)))
KERNLET_OPERATION(fraction_of, Element<T> whole; return KERNLET_EACH_LANE(modf, x, &whole))
KERNLET_OPERATION(significand_of, int exponent; return KERNLET_EACH_LANE(frexp, x, &exponent))
KERNLET_OPERATION(exponent_of, return build<R>([&](u32 l) {
                      int exponent = 0;
                      __builtin_frexp(at_lane(a, l), &exponent);
                      return exponent;
                  }))

KERNLET_OPERATION(to_signed, {
    constexpr Element<R> lowest = Element<R>(1) << (8 * sizeof(Element<R>) - 1);
    const auto inside = absolute::of<T>(a) < Element<T>(lowest);
    const R whole = as<R>(convert<Signed<R>>(select(inside, a, T())));
    return select(a >= Element<T>(lowest), spread<R>(lowest - 1),
                  select(a <= -Element<T>(lowest), spread<R>(lowest), whole));
})
KERNLET_OPERATION(to_unsigned, {
    constexpr Element<T> end = 2 * Element<T>(Element<R>(1) << (8 * sizeof(Element<R>) - 1));
    return select(a >= end, ~R(), convert<R>(select((a > 0) & (a < end), a, T())));
})

/// Vectors have no division of integers, but that of doubles is exact for 32 bits. Nor may `/`
/// stand in for it: clang takes a zero in one lane of a divisor that is not selected as a fault in
/// all. A lane that is not active may hold any operands, so none may trap.
template <class V> KERNLET_INLINE V divide(V a, V b) {
    if constexpr (sizeof(Element<V>) == 8) {
        return build<V>([&](u32 l) KERNLET_ALWAYS {
            const bool negates = b[l] < 0 && b[l] == -1;
            return b[l] == 0 || negates ? Element<V>(0 - u64(a[l])) : a[l] / b[l];
        });
    } else {
        return convert<V>(convert<Like<f64, V>>(a) / convert<Like<f64, V>>(b));
    }
}
KERNLET_OPERATION(signed_quotient, { return as<R>(divide(as<Signed<T>>(a), as<Signed<T>>(b))); })
KERNLET_OPERATION(quotient, {
    // Signed numbers convert faster.
    if (sizeof(Element<T>) == 4 && KERNLET_LIKELY(!any(as<Signed<T>>(a | b) < 0))) {
        return signed_quotient::of<R>(a, b);
    }
    return divide(a, b);
})

KERNLET_OPERATION(count_bits, {
    if constexpr (lanes_in<T> == 1) {
        return __builtin_popcountll(a);
    }
    constexpr Element<T> ones = ~Element<T>();
    a -= a >> 1 & ones / 3;
    a = (a & ones / 5) + (a >> 2 & ones / 5);
    return ((a + (a >> 4)) & ones / 17) * (ones / 255) >> (8 * sizeof(ones) - 8);
})
KERNLET_OPERATION(leading_zeros, {
    if constexpr (lanes_in<T> == 1) {
        return a == 0 ? 8 * sizeof(T) : __builtin_clzll(a) - (64 - 8 * sizeof(T));
    }
    for (u32 distance = 1; distance < 8 * sizeof(Element<T>); distance *= 2) {
        a |= a >> distance;
    }
    return count_bits::of<T>(~a);
})
KERNLET_OPERATION(reverse_bits, {
    Element<T> lower = ~Element<T>();
    for (u32 distance = 4 * sizeof lower; distance != 0; distance /= 2) {
        lower ^= lower << distance;
        a = (a >> distance & lower) | (a << distance & ~lower);
    }
    return a;
})

/// The sum of the products of the four bytes in each lane.
template <bool a_signed, bool b_signed, class T> KERNLET_INLINE T dot_bytes(T a, T b) {
    T sum{};
#if defined(__AVX512VNNI__) && defined(__AVX512VL__)
    if constexpr (lanes_in<T> >= 4 && a_signed && !b_signed) {
        asm("vpdpbusd %2, %1, %0" : "+v"(sum) : "v"(b), "v"(a));
        return sum;
    } else if constexpr (lanes_in<T> >= 4) {
        // The instruction takes one of each, so the other's sign is moved out and made up for.
        const T signs = spread<T>(0x80808080);
        return a_signed ? dot_bytes<true, false>(a, b ^ signs) - dot_bytes<true, false>(a, signs)
                        : dot_bytes<true, false>(a ^ signs, b) - dot_bytes<true, false>(signs, b);
    }
#elif defined(__ARM_FEATURE_DOTPROD)
    if constexpr (lanes_in<T> == 4 && a_signed == b_signed) {
        if constexpr (a_signed) {
            asm("sdot %0.4s, %1.16b, %2.16b" : "+w"(sum) : "w"(a), "w"(b));
        } else {
            asm("udot %0.4s, %1.16b, %2.16b" : "+w"(sum) : "w"(a), "w"(b));
        }
        return sum;
    }
#elif defined(__AVX2__)
    if constexpr (lanes_in<T> >= 4) {
        using Shorts = Of<short, 2 * lanes_in<T>>;
        using Halves = Of<u16, 2 * lanes_in<T>>;
        const auto upper = [](Halves x, bool is_signed) {
            return is_signed ? as<Halves>(as<Shorts>(x) >> 8) : x >> 8;
        };
        T odd;
        asm("vpmaddwd %2, %1, %0"
            : "=x"(odd)
            : "x"(upper(as<Halves>(a), a_signed)), "x"(upper(as<Halves>(b), b_signed)));
        asm("vpmaddwd %2, %1, %0"
            : "=x"(sum)
            : "x"(upper(as<Halves>(a) << 8, a_signed)), "x"(upper(as<Halves>(b) << 8, b_signed)));
        return sum + odd;
    }
#endif
    const auto top = [](T x, bool is_signed) {
        return is_signed ? as<T>(as<Signed<T>>(x) >> 24) : x >> 24;
    };
    for (u32 shift = 0; shift < 32; shift += 8) {
        sum += top(a << shift, a_signed) * top(b << shift, b_signed);
    }
    return sum;
}
KERNLET_OPERATION(dot_signed, return dot_bytes<true, true>(a, b))
KERNLET_OPERATION(dot_unsigned, return dot_bytes<false, false>(a, b))
KERNLET_OPERATION(dot_mixed, return dot_bytes<true, false>(a, b))

#if defined(__F16C__)
// The shortest register holds eight halves.
KERNLET_OPERATION(from_half, {
    if constexpr (lanes_in<T> < 8) {
        const auto halves = build<Of<u16, 8>>([&](u32 l) { return at_lane(a, l % lanes_in<T>); });
        Of<f32, 4> wide;
        asm("vcvtph2ps %1, %0" : "=v"(wide) : "v"(halves));
        return build<R>([&](u32 l) { return wide[l]; });
    } else {
        R result;
        asm("vcvtph2ps %1, %0" : "=v"(result) : "v"(convert<Like<u16, T>>(a)));
        return result;
    }
})
KERNLET_OPERATION(to_half, {
    if constexpr (lanes_in<T> < 8) {
        const auto wide = build<Of<f32, 4>>([&](u32 l) { return at_lane(a, l % lanes_in<T>); });
        Of<u16, 8> halves;
        asm("vcvtps2ph $0, %1, %0" : "=v"(halves) : "v"(wide));
        return build<R>([&](u32 l) { return halves[l]; });
    } else {
        Like<u16, T> result;
        asm("vcvtps2ph $0, %1, %0" : "=v"(result) : "v"(a));
        return convert<R>(result);
    }
})
#else
KERNLET_OPERATION(from_half, {
    const T magnitude = a & 0x7fff;
    const T normal = (magnitude << 13) +
                     select(magnitude >= 0x7c00, spread<T>(224u << 23), spread<T>(112u << 23));
    const T subnormal = as<T>(convert<R>(as<Signed<T>>(magnitude)) * 0x1p-24f);
    return as<R>((a & 0x8000) << 16 | select(magnitude < 0x400, subnormal, normal));
})
KERNLET_OPERATION(to_half, {
    const R magnitude = as<R>(a) & 0x7fffffff;
    const R normal = (magnitude - (112u << 23) + 0xfff + (magnitude >> 13 & 1)) >> 13;
    // One unit in the last place of 0.5 is the smallest half, so the addition does the rounding.
    const R subnormal = as<R>(as<T>(magnitude) + 0.5f) - as<u32>(0.5f);
    const R special = select(magnitude > 0x7f800000, spread<R>(0x7e00), spread<R>(0x7c00));
    return sign_of(a) >> 16 | select(magnitude >= 143u << 23, special,
                                     select(magnitude < 113u << 23, subnormal, normal));
})
#endif

} // namespace kernlet::flat
