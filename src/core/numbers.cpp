#include "core/numbers.hpp"

#include <fmt/format.h>

#include <cmath>
#include <cstring>
#include <limits>
#include <utility>

namespace kernlet {
namespace {

template <class Integer> bool store_integer(auto number, std::byte* out) {
    using Limits = std::numeric_limits<Integer>;
    if constexpr (std::is_floating_point_v<decltype(number)>) {
        if (number != std::trunc(number) || number < static_cast<double>(Limits::min()) ||
            number >= std::ldexp(1.0, Limits::digits)) {
            return false;
        }
    } else if (!std::in_range<Integer>(+number)) {
        return false;
    }
    const auto converted = static_cast<Integer>(number);
    std::memcpy(out, &converted, sizeof converted);
    return true;
}

template <class Float> bool store_float(auto number, std::byte* out) {
    const auto wide = static_cast<double>(number);
    const auto converted = static_cast<Float>(wide);
    std::memcpy(out, &converted, sizeof converted);
    return std::is_same_v<Float, double> || !std::isinf(static_cast<float>(converted)) ||
           std::isinf(wide);
}

bool store(Scalar scalar, auto number, std::byte* out) {
    switch (scalar) {
    case Scalar::float32: return store_float<float>(number, out);
    case Scalar::float64: return store_float<double>(number, out);
    case Scalar::float16: return store_float<Float16>(number, out);
    case Scalar::bfloat16: return store_float<BFloat16>(number, out);
    case Scalar::boolean: return store_integer<std::uint8_t>(number, out) && *out <= std::byte{1};
    case Scalar::int8: return store_integer<std::int8_t>(number, out);
    case Scalar::int16: return store_integer<std::int16_t>(number, out);
    case Scalar::int32: return store_integer<std::int32_t>(number, out);
    case Scalar::int64: return store_integer<std::int64_t>(number, out);
    case Scalar::uint8: return store_integer<std::uint8_t>(number, out);
    case Scalar::uint16: return store_integer<std::uint16_t>(number, out);
    case Scalar::uint32: return store_integer<std::uint32_t>(number, out);
    case Scalar::uint64: return store_integer<std::uint64_t>(number, out);
    default: return false;
    }
}

} // namespace

bool store_number(Scalar scalar, const Value& value, std::byte* out) {
    return std::visit(
        [&](const auto& held) {
            if constexpr (std::is_arithmetic_v<std::decay_t<decltype(held)>>) {
                return store(scalar, held, out);
            } else {
                return false;
            }
        },
        value.content);
}

std::string describe(const Value& value) {
    return std::visit(
        [](const auto& held) {
            using Held = std::decay_t<decltype(held)>;
            if constexpr (std::is_floating_point_v<Held>) {
                return fmt::format("the number {:.15g}", held);
            } else if constexpr (std::is_integral_v<Held>) {
                return fmt::format("the number {}", +held);
            } else if constexpr (std::is_same_v<Held, Value::Bytes>) {
                return fmt::format("{} bytes", held.size());
            } else if constexpr (std::is_same_v<Held, Value::List>) {
                return fmt::format("a sequence of {}", held.size());
            } else if constexpr (std::is_same_v<Held, Value::Pointer>) {
                return std::string(held ? "a buffer" : "None");
            } else {
                return std::string("a set of fields");
            }
        },
        value.content);
}

} // namespace kernlet
