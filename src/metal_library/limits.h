// <metal_limits>. Public kernels specialize Apple's private `_numeric_limits_impl`, so it is here
// under that name.

namespace __kl {
template <class T, bool = rank<scalar_of<T>> == integer_rank> struct limits {
    static constexpr bool is_specialized = false, is_signed = false, is_integer = false;
    static constexpr bool has_infinity = false, has_quiet_NaN = false;
};

template <class T> struct limits<T, true> {
    using Lane = scalar_of<T>;
    static constexpr bool is_specialized = true, is_integer = true, is_exact = true;
    static constexpr bool is_signed = negative_values<Lane>, is_modulo = !is_signed;
    static constexpr bool has_infinity = false, has_quiet_NaN = false, has_signaling_NaN = false;
    static constexpr bool is_bounded = true;
    static constexpr int radix = 2;
    static constexpr int digits = is_same_v<Lane, bool> ? 1 : 8 * sizeof(Lane) - is_signed;
    static constexpr int digits10 = digits * 301 / 1000;

    static constexpr T max() { return Lane(~0ul >> (64 - digits)); }
    static constexpr T min() { return Lane(is_signed ? 1ul << digits % 64 : 0); }
    static constexpr T lowest() { return min(); }
    static constexpr T epsilon() { return 0; }
    static constexpr T infinity() { return 0; }
    static constexpr T quiet_NaN() { return 0; }
    static constexpr T denorm_min() { return 0; }
};

template <class T, int fraction_bits> struct float_limits {
    using Lane = scalar_of<T>;
    static constexpr bool is_specialized = true, is_integer = false, is_exact = false;
    static constexpr bool is_signed = true, is_modulo = false, is_bounded = true;
    static constexpr bool has_infinity = true, has_quiet_NaN = true, has_signaling_NaN = false;
    static constexpr int radix = 2, digits = fraction_bits + 1;
    static constexpr int digits10 = fraction_bits * 301 / 1000;
    static constexpr int max_digits10 = 2 + digits * 301 / 1000;
    static constexpr int max_exponent = 1 << (8 * sizeof(Lane) - 2 - fraction_bits);
    static constexpr int min_exponent = 3 - max_exponent;
    static constexpr int max_exponent10 = max_exponent * 301 / 1000;
    static constexpr int min_exponent10 = (min_exponent - 1) * 301 / 1000;

    static constexpr T min() { return encoded(1, 0); }
    static constexpr T max() { return encoded(2 * max_exponent - 2, (1 << fraction_bits) - 1); }
    static constexpr T lowest() { return -max(); }
    static constexpr T epsilon() { return encoded(max_exponent - 1 - fraction_bits, 0); }
    static constexpr T round_error() { return 0.5f; }
    static constexpr T infinity() { return encoded(2 * max_exponent - 1, 0); }
    static constexpr T quiet_NaN() { return encoded(2 * max_exponent - 1, 1 << (digits - 2)); }
    static constexpr T denorm_min() { return encoded(0, 1); }

  private:
    static constexpr Lane encoded(uint exponent, uint fraction) {
        using Bits = conditional_t<sizeof(Lane) == 2, ushort, uint>;
        return as_type<Lane>(Bits(exponent << fraction_bits | fraction));
    }
};
template <> struct limits<float> : float_limits<float, 23> {};
template <> struct limits<half> : float_limits<half, 10> {};
template <> struct limits<bfloat> : float_limits<bfloat, 7> {};
template <class T, int N, bool Packed>
struct limits<vector<T, N, Packed>, false> : float_limits<vector<T, N>, limits<T>::digits - 1> {};
} // namespace __kl

namespace metal {
template <class T, class = void> struct _numeric_limits_impl : __kl::limits<T> {};
template <class T> struct numeric_limits : _numeric_limits_impl<remove_cv_t<T>> {};
} // namespace metal
