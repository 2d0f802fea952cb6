// Elementary functions for cpu. For floats they have no call, branch or table on their usual way,
// and are within 3 units in the last place. Doubles go to the C library, lane by lane.

namespace kernlet::flat {

/// An operation whose body is for floats.
#define KERNLET_ELEMENTARY(name, operands, ...)                                                    \
    KERNLET_OPERATION(                                                                             \
        name, if constexpr (!is_single<T>) return KERNLET_EACH_LANE operands;                      \
        else { __VA_ARGS__; })

template <class T, class... Rest> KERNLET_INLINE T polynomial(T x, Element<T> first, Rest... rest) {
    if constexpr (sizeof...(Rest) == 0) {
        return spread<T>(first);
    } else {
        return first + x * polynomial(x, rest...);
    }
}

/// A whole number near x, for |x| < 2^22. Adding 1.5 * 2^23 pushes the fraction out.
template <class T> struct Nearest {
    static constexpr Element<T> shift = is_single<T> ? 0x1.8p23 : 0x1.8p52;

    KERNLET_INLINE explicit Nearest(T x) : shifted(x + shift) {}
    KERNLET_INLINE T real() const { return shifted - shift; }
    KERNLET_INLINE Signed<T> integer() const {
        return as<Signed<T>>(as<Unsigned<T>>(shifted) - as<Element<Unsigned<T>>>(shift));
    }

    T shifted;
};

/// Keeps a NaN.
template <class T> KERNLET_INLINE T between(T x, Element<T> low, Element<T> high) {
    x = x < low ? spread<T>(low) : x;
    return x > high ? spread<T>(high) : x;
}

// ln 2 in two parts. The first is so short that its product with any exponent is exact.
constexpr f32 ln2_high = 0x1.62ep-1f, ln2_low = 0x1.0bfbe8p-15f;
constexpr f64 ln2 = 0.6931471805599453, pi = 3.141592653589793;
constexpr f32 infinity = __builtin_inff();

template <class T> KERNLET_INLINE T two_to(Signed<T> n) {
    return as<T>((as<Unsigned<T>>(n) + (is_single<T> ? 127 : 1023)) << (is_single<T> ? 23 : 52));
}

/// e^r - 1 for |r| <= ln 2 / 2, by Taylor's series.
template <class T> KERNLET_INLINE T small_expm1(T r) {
    return r + r * r * polynomial(r, 1. / 2, 1. / 6, 1. / 24, 1. / 120, 1. / 720, 1. / 5040);
}

/// 2^n e^r. Two factors reach the subnormal numbers and infinity.
template <class T> KERNLET_INLINE T scaled_exp(Signed<T> n, T r) {
    return (1 + small_expm1(r)) * two_to<T>(n >> 1) * two_to<T>(n - (n >> 1));
}

/// e^x as 2^n e^rest.
template <class T> struct Exponential {
    KERNLET_INLINE explicit Exponential(T x)
        : n(x * f32(1 / ln2)), rest(x - n.real() * ln2_high - n.real() * ln2_low) {}

    Nearest<T> n;
    T rest;
};

KERNLET_ELEMENTARY(exp, (exp, x), const Exponential<T> parts(between(a, -105, 89));
                   return scaled_exp(parts.n.integer(), parts.rest))
KERNLET_ELEMENTARY(exp2, (exp2, x), a = between(a, -151, 129); const Nearest<T> n(a);
                   return scaled_exp(n.integer(), (a - n.real()) * f32(ln2)))
KERNLET_ELEMENTARY(tanh, (tanh, x), {
    const Exponential<T> parts(2 * between(absolute::of<T>(a), 0, 10));
    const T power = two_to<T>(parts.n.integer()),
            expm1 = power * small_expm1(parts.rest) + (power - 1);
    return flip_sign(expm1 / (expm1 + 2), sign_of(a));
})

/// x as 2^exponent (1 + fraction), with 1 + fraction within a factor of sqrt 2 of 1.
template <class T> struct Logarithm {
    KERNLET_INLINE explicit Logarithm(T x) : x(x) {
        const auto subnormal = x < 0x1p-126f;
        const Unsigned<T> word = as<Unsigned<T>>(select(subnormal, x * 0x1p24f, x));
        const Signed<T> whole = as<Signed<T>>(word - as<u32>(0.70710678f)) >> 23;
        exponent = convert<T>(whole) - select(subnormal, spread<T>(24), T());
        fraction = as<T>(word - (as<Unsigned<T>>(whole) << 23)) - 1;
    }

    /// `finite` where x is above 0 and finite, and else the logarithm of x.
    KERNLET_INLINE T unless_special(T finite) const {
        const T special =
            select(x == 0, spread<T>(-infinity), select(x < 0, spread<T>(__builtin_nanf("")), x));
        return select((x > 0) & (x < infinity), finite, special);
    }

    /// ln(1 + f) = 2 atanh(s), and 2s = f - sf keeps the largest term free of rounding.
    KERNLET_INLINE T rest() const {
        const T s = fraction / (2 + fraction), z = s * s;
        return unless_special(fraction -
                              s * (fraction - z * polynomial(z, 2. / 3, 2. / 5, 2. / 7, 2. / 9)));
    }

    T x, exponent, fraction;
};

KERNLET_ELEMENTARY(log, (log, x), const Logarithm<T> parts(a);
                   return parts.exponent * ln2_high + (parts.rest() + parts.exponent * ln2_low))
KERNLET_ELEMENTARY(log2, (log2, x), const Logarithm<T> parts(a);
                   return parts.exponent + parts.rest() * f32(1 / ln2))

/// (2^a (1 + b))^c in doubles, since the logarithm's error grows with the result's exponent.
KERNLET_OPERATION(wide_power, {
    const T s = b / (2 + b);
    const T logarithm =
        a + s * (2 / ln2) * polynomial(s * s, 1, 1. / 3, 1. / 5, 1. / 7, 1. / 9, 1. / 11, 1. / 13);
    const T exponent = between(logarithm * c, -200, 200);
    const Nearest<T> n(exponent);
    const T r = (exponent - n.real()) * ln2;
    return polynomial(r, 1, 1, 1. / 2, 1. / 6, 1. / 24, 1. / 120, 1. / 720, 1. / 5040, 1. / 40320,
                      1. / 362880) *
           two_to<T>(n.integer());
})
KERNLET_ELEMENTARY(pow, (pow, x, y), {
    using D = Like<f64, T>;
    const T size = absolute::of<T>(a), halved = b * 0.5f;
    const Logarithm<T> parts(size);
    const T power =
        convert<T>(split<D, wide_power>(convert<D>(parts.unless_special(parts.exponent)),
                                        convert<D>(parts.fraction), convert<D>(b)));
    const auto whole = trunc::of<T>(b) == b;
    const T negative = select(whole, select(trunc::of<T>(halved) == halved, power, -power),
                              spread<T>(__builtin_nanf("")));
    return select((b == 0) | (a == 1), spread<T>(1), select(a < 0, negative, power));
})

/// x as a number of quarter turns and a rest of at most an eighth.
template <class T> struct Angle {
    KERNLET_INLINE explicit Angle(T x) {
        const Nearest<T> n(x * f32(2 / pi));
        quarters = as<Unsigned<T>>(n.integer());
        // pi / 2 in parts that are short enough for exact products.
        const T r = x - n.real() * 0x1.92p0f - n.real() * 0x1.fbp-12f - n.real() * 0x1.51p-22f -
                    n.real() * 0x1.0b4612p-34f;
        const T z = r * r;
        sine = r + r * z * polynomial(z, -1. / 6, 1. / 120, -1. / 5040, 1. / 362880);
        cosine = polynomial(z, 1, -1. / 2, 1. / 24, -1. / 720, 1. / 40320, -1. / 3628800);
    }

    /// The sine after so many more quarter turns.
    KERNLET_INLINE T wave(u32 more) const {
        const Unsigned<T> turned = quarters + more;
        return flip_sign(select(as<Signed<T>>(turned << 31) < 0, cosine, sine), turned >> 1 << 31);
    }

    Unsigned<T> quarters;
    T sine, cosine;
};

/// `fast`, but for the lanes in `hard`, which get the C library's result.
template <class C, class T>
KERNLET_INLINE T unless_hard(C hard, T fast, f32 (*exact)(f32, f32), T a, T b = T()) {
    const auto slow = [](f32(*exact)(f32, f32), T a, T b) __attribute__((noinline, cold, const)) {
        return build<T>([&](u32 l) { return exact(at_lane(a, l), at_lane(b, l)); });
    };
    return KERNLET_LIKELY(!any(hard)) ? fast : select(hard, slow(exact, a, b), fast);
}
#define KERNLET_WAVE(name, ...)                                                                    \
    KERNLET_ELEMENTARY(name, (name, x), const Angle<T> angle(a); return unless_hard(               \
                           absolute::of<T>(a) > 0x1p15f, __VA_ARGS__,                              \
                           [](f32 x, f32) { return __builtin_##name##f(x); }, a))
KERNLET_WAVE(sin, angle.wave(0))
KERNLET_WAVE(cos, angle.wave(1))
KERNLET_WAVE(tan, angle.wave(0) / angle.wave(1))

KERNLET_OPERATION(wide_remainder, return a - b * trunc::of<T>(a / b))
// In doubles, the product of the divisor and a quotient of 28 bits is exact.
KERNLET_ELEMENTARY(remainder, (fmod, x, y), {
    using D = Like<f64, T>;
    const T rest =
        convert<T>(split<D, wide_remainder>(convert<D>(absolute::of<T>(a)), convert<D>(b)));
    const T size = absolute::of<T>(b);
    return unless_hard((absolute::of<T>(a) > size * 0x1p28f) | (size == infinity),
                       flip_sign(rest, sign_of(a)),
                       [](f32 x, f32 y) { return __builtin_fmodf(x, y); }, a, b);
})

KERNLET_ELEMENTARY(atan2, (atan2, x, y), {
    const T up = absolute::of<T>(a), along = absolute::of<T>(b);
    const auto steep = up > along;
    const T larger = select(steep, up, along), smaller = select(steep, along, up);
    const T slope =
        select(smaller == larger, select(larger == 0, T(), spread<T>(1)), smaller / larger);
    // Past tan(pi / 8) the angle is measured from the diagonal, which keeps the series short.
    const auto diagonal = slope > 0.41421356f;
    const T t = select(diagonal, (slope - 1) / (slope + 1), slope), z = t * t;
    T angle = t + t * z *
                      polynomial(z, -1. / 3, 1. / 5, -1. / 7, 1. / 9, -1. / 11, 1. / 13, -1. / 15,
                                 1. / 17);
    angle += select(diagonal, spread<T>(pi / 4), T());
    angle = select(steep, f32(pi / 2) - angle, angle);
    return flip_sign(select(as<Signed<T>>(b) < 0, f32(pi) - angle, angle), sign_of(a));
})
KERNLET_ELEMENTARY(atan, (atan, x), return atan2::of<T>(a, spread<T>(1)))
KERNLET_ELEMENTARY(asin, (asin, x), return atan2::of<T>(a, sqrt::of<T>((1 - a) * (1 + a))))
KERNLET_ELEMENTARY(acos, (acos, x), return atan2::of<T>(sqrt::of<T>((1 - a) * (1 + a)), a))

KERNLET_OPERATION(sinh, return KERNLET_EACH_LANE(sinh, x))
KERNLET_OPERATION(cosh, return KERNLET_EACH_LANE(cosh, x))
KERNLET_OPERATION(asinh, return KERNLET_EACH_LANE(asinh, x))
KERNLET_OPERATION(acosh, return KERNLET_EACH_LANE(acosh, x))
KERNLET_OPERATION(atanh, return KERNLET_EACH_LANE(atanh, x))

} // namespace kernlet::flat
