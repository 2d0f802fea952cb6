#pragma once

#include <cmath>
#include <cstdint>
#include <optional>
#include <type_traits>

namespace kernlet::compiler {

/// Any 64-bit integer or double, unrounded. `long double` is only a double on some systems.
struct ExactNumber {
    using Whole = __int128_t;

    template <class T>
    requires std::is_arithmetic_v<T>
    explicit ExactNumber(T value) : wide(double(value)), single(float(value)) {
        if (std::is_integral_v<T> || (wide == std::trunc(wide) && std::abs(wide) < 0x1p64)) {
            whole = Whole(value);
        }
    }

    bool is_whole_between(Whole lowest, Whole highest) const {
        return whole && *whole >= lowest && *whole <= highest;
    }

    /// Each is rounded once.
    double wide;
    float single;
    /// If it is an integer whose magnitude fits 64 bits.
    std::optional<Whole> whole;
};

} // namespace kernlet::compiler
