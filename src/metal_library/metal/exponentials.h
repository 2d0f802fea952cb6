// Exponentials and logarithms for the CPU. A call of the C library would stop a loop over threads
// from vectorizing; these have no call, branch or table. All are within 3 units in the last place.

#if KERNLET_CPU
namespace __kl::inlined {
// ln 2 in two parts. The first is so short that its product with any exponent is exact.
constexpr float ln2_high = 0x1.62ep-1f, ln2_low = 0x1.0bfbe8p-15f;

/// A whole number near x, for |x| < 2^22. Adding 1.5 * 2^23 pushes the fraction out.
struct Nearest {
    KERNLET_INLINE explicit Nearest(float x) : shifted(x + 0x1.8p23f) {}
    KERNLET_INLINE float real() const { return shifted - 0x1.8p23f; }
    KERNLET_INLINE int integer() const { return as_type<uint>(shifted) - as_type<uint>(0x1.8p23f); }

    float shifted;
};

/// Keeps a NaN.
KERNLET_INLINE float between(float x, float low, float high) {
    x = x < low ? low : x;
    return x > high ? high : x;
}

KERNLET_INLINE float two_to(int n) { return as_type<float>(uint(n + 127) << 23); }

/// e^r - 1 for |r| <= ln 2 / 2, by Taylor's series.
KERNLET_INLINE float small_expm1(float r) {
    const float tail = 1.f / 24 + r * (1.f / 120 + r * (1.f / 720 + r * (1.f / 5040)));
    return r + r * r * (1.f / 2 + r * (1.f / 6 + r * tail));
}

/// 2^n e^r. Two factors reach the subnormal numbers and infinity.
KERNLET_INLINE float scaled_exp(int n, float r) {
    return (1 + small_expm1(r)) * two_to(n >> 1) * two_to(n - (n >> 1));
}

KERNLET_INLINE float exp(float x) {
    x = between(x, -105, 89);
    const Nearest n(x * M_LOG2E_F);
    return scaled_exp(n.integer(), x - n.real() * ln2_high - n.real() * ln2_low);
}

KERNLET_INLINE float exp2(float x) {
    x = between(x, -151, 129);
    const Nearest n(x);
    return scaled_exp(n.integer(), (x - n.real()) * M_LN2_F);
}

KERNLET_INLINE float tanh(float x) {
    const float twice = 2 * between(__builtin_fabsf(x), 0, 10);
    const Nearest n(twice * M_LOG2E_F);
    const float r = twice - n.real() * ln2_high - n.real() * ln2_low, power = two_to(n.integer());
    const float expm1 = power * small_expm1(r) + (power - 1);
    return __builtin_copysignf(expm1 / (expm1 + 2), x);
}

/// x as 2^exponent e^rest, with e^rest within a factor of sqrt 2 of 1.
struct Logarithm {
    KERNLET_INLINE explicit Logarithm(float x) {
        const bool subnormal = x < FLT_MIN;
        const uint bits = as_type<uint>(subnormal ? x * 0x1p24f : x);
        const int whole = int(bits - as_type<uint>(M_SQRT1_2_F)) >> 23;
        exponent = whole - (subnormal ? 24 : 0);
        // ln(1 + f) = 2 atanh(s), and 2s = f - sf keeps the largest term free of rounding.
        const float f = as_type<float>(bits - (uint(whole) << 23)) - 1, s = f / (2 + f), z = s * s;
        const float tail = z * (2.f / 3 + z * (2.f / 5 + z * (2.f / 7 + z * (2.f / 9))));
        const float special = x == 0 ? -INFINITY : x < 0 ? NAN : x;
        rest = (x > 0) & (x < INFINITY) ? f - s * (f - tail) : special;
    }

    float exponent, rest;
};

KERNLET_INLINE float log(float x) {
    const Logarithm parts(x);
    return parts.exponent * ln2_high + (parts.rest + parts.exponent * ln2_low);
}

KERNLET_INLINE float log2(float x) {
    const Logarithm parts(x);
    return parts.exponent + parts.rest * M_LOG2E_F;
}
} // namespace __kl::inlined

#define KERNLET_EXPONENTIAL(name) __kl::inlined::name
#else
#define KERNLET_EXPONENTIAL(name) KERNLET_LIBM(name)
#endif
