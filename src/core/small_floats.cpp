#include <kernlet/dtype.hpp>

#include <algorithm>
#include <cmath>
#include <limits>

namespace kernlet {
namespace {

// A 16-bit float with `fraction_bits` bits after the point.
template <int fraction_bits> struct Format {
    static constexpr int sign = 0x8000;
    static constexpr int one = 1 << fraction_bits;
    static constexpr int infinity = sign - one;
    static constexpr int min_exponent = 2 - (1 << (14 - fraction_bits));

    // Rounds once, from the double: going through float would round twice.
    static std::uint16_t encode(double value) {
        int bits = infinity;
        if (std::isnan(value)) {
            bits |= one / 2;
        } else if (std::isfinite(value)) {
            const int exponent =
                value == 0 ? min_exponent : std::max(std::ilogb(value), min_exponent);
            const double digits = std::rint(std::ldexp(std::fabs(value), fraction_bits - exponent));
            bits = std::min((exponent - min_exponent) * one + static_cast<int>(digits), infinity);
        }
        return static_cast<std::uint16_t>(std::signbit(value) ? bits | sign : bits);
    }

    static float decode(std::uint16_t bits) {
        const int magnitude = bits & (sign - 1);
        const int steps = std::max(magnitude / one - 1, 0);
        float value = std::ldexp(static_cast<float>(magnitude - steps * one),
                                 min_exponent + steps - fraction_bits);
        if (magnitude >= infinity) {
            value = magnitude == infinity ? std::numeric_limits<float>::infinity()
                                          : std::numeric_limits<float>::quiet_NaN();
        }
        return bits & sign ? -value : value;
    }
};

} // namespace

Float16::Float16(double value) : bits(Format<10>::encode(value)) {}
Float16::operator float() const { return Format<10>::decode(bits); }

BFloat16::BFloat16(double value) : bits(Format<7>::encode(value)) {}
BFloat16::operator float() const { return Format<7>::decode(bits); }

} // namespace kernlet
