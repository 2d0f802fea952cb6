#include "compiler/read/glsl/folding.hpp"

#include <kernlet/dtype.hpp>

#include <algorithm>
#include <bit>
#include <cmath>
#include <optional>

namespace kernlet::compiler::glsl {
namespace {

using glslang::TBasicType;
using glslang::TConstUnion;
using enum glslang::TBasicType;
using enum glslang::TOperator;

/// How many more bits follow a double's point than a float's.
constexpr int extra_fraction = 29;

double from_single_bits(std::uint32_t bits) {
    const float single = std::bit_cast<float>(bits);
    const std::uint64_t payload = std::uint64_t{bits} << extra_fraction;
    return std::isnan(single) ? std::copysign(std::bit_cast<double>(0x7FFULL << 52 | payload),
                                              bits >> 31 ? -1.0 : 1.0)
                              : single;
}

double rounded(double value, TBasicType type) {
    const auto unless_nan = [&](float nearest) { return std::isnan(value) ? value : nearest; };
    switch (type) {
    case EbtDouble: return value;
    case EbtFloat: return unless_nan(static_cast<float>(value));
    case EbtFloat16: return unless_nan(static_cast<float>(Float16(value)));
    case EbtBFloat16: return unless_nan(static_cast<float>(BFloat16(value)));
    default: throw TinyFloat();
    }
}

int width_of(TBasicType integer) {
    return integer == EbtInt8 || integer == EbtUint8     ? 8
           : integer == EbtInt16 || integer == EbtUint16 ? 16
           : integer == EbtInt || integer == EbtUint     ? 32
                                                         : 64;
}

/// One component of an operand.
struct Component {
    TBasicType type = EbtVoid;
    TConstUnion value;

    bool is_real() const { return glslang::isTypeFloat(type); }
    bool is_signed() const { return glslang::isTypeSignedInt(type); }
    double real() const { return value.getDConst(); }
    /// An integer, extended as its sign says.
    std::uint64_t bits() const {
        switch (type) {
        case EbtInt8: return std::int64_t{value.getI8Const()};
        case EbtInt16: return std::int64_t{value.getI16Const()};
        case EbtInt: return std::int64_t{value.getIConst()};
        case EbtInt64: return value.getI64Const();
        case EbtUint8: return value.getU8Const();
        case EbtUint16: return value.getU16Const();
        case EbtUint: return value.getUConst();
        case EbtUint64: return value.getU64Const();
        default: return 0;
        }
    }
    std::int64_t whole() const { return static_cast<std::int64_t>(bits()); }
    bool is_negative() const { return is_signed() && whole() < 0; }
};

void set_integer(TConstUnion& value, TBasicType type, std::uint64_t bits) {
    value = {};
    switch (type) {
    case EbtInt8: return value.setI8Const(static_cast<std::int8_t>(bits));
    case EbtInt16: return value.setI16Const(static_cast<std::int16_t>(bits));
    case EbtInt: return value.setIConst(static_cast<std::int32_t>(bits));
    case EbtInt64: return value.setI64Const(static_cast<std::int64_t>(bits));
    case EbtUint8: return value.setU8Const(static_cast<std::uint8_t>(bits));
    case EbtUint16: return value.setU16Const(static_cast<std::uint16_t>(bits));
    case EbtUint: return value.setUConst(static_cast<std::uint32_t>(bits));
    default: return value.setU64Const(bits);
    }
}

/// The nearest integer in the type's range, and 0 for NaN.
std::uint64_t saturated(double value, TBasicType type) {
    const bool is_signed = glslang::isTypeSignedInt(type);
    const int digits = width_of(type) - int{is_signed};
    const std::uint64_t highest = ~std::uint64_t{0} >> (64 - digits);
    if (std::abs(value) >= std::ldexp(1, digits)) {
        return value > 0 ? highest : is_signed ? ~highest : 0;
    }
    return value > 0                ? static_cast<std::uint64_t>(value)
           : value < 0 && is_signed ? static_cast<std::int64_t>(value)
                                    : 0;
}

bool holds_nan(const TIntermNode& constant) {
    const glslang::TConstUnionArray& all = constant.getAsConstantUnion()->getConstArray();
    for (int i = 0; i < all.size(); ++i) {
        if (all[i].getType() == EbtDouble && std::isnan(all[i].getDConst())) {
            return true;
        }
    }
    return false;
}

// These give nothing where glslang's result is right, or only needs rounding.

std::optional<std::uint64_t> integer_result(glslang::TOperator op, TBasicType type, Component a,
                                            Component b) {
    const std::uint64_t amount = b.bits() % width_of(type);
    switch (op) {
    case EOpConvNumeric:
        return a.is_real() ? std::optional(saturated(a.real(), type)) : std::nullopt;
    case EOpFloatBitsToInt:
    case EOpFloatBitsToUint:
        return std::bit_cast<std::uint32_t>(to_single(a.real())) >> (32 - width_of(type));
    case EOpAbs: return a.is_negative() ? -a.bits() : a.bits();
    case EOpSign: return a.is_negative() ? -1 : int{a.bits() != 0};
    case EOpLeftShift: return a.bits() << amount;
    case EOpRightShift: return a.is_negative() ? ~(~a.bits() >> amount) : a.bits() >> amount;
    case EOpDiv: return b.bits() == 0 ? std::optional(a.bits()) : std::nullopt;
    case EOpMod:
        if (b.bits() == 0 || (b.is_negative() && b.whole() == -1)) {
            return 0;
        }
        return a.is_signed() ? a.whole() % b.whole() : a.bits() % b.bits();
    default: return std::nullopt;
    }
}

template <class Real> double converted(Component integer) {
    return integer.is_signed() ? static_cast<Real>(integer.whole())
                               : static_cast<Real>(integer.bits());
}

std::optional<double> real_result(glslang::TOperator op, TBasicType type, Component a, Component b,
                                  Component c) {
    const auto least = [](double x, double y) { return std::isnan(x) ? y : std::min(x, y); };
    const auto most = [](double x, double y) { return std::isnan(x) ? y : std::max(x, y); };
    switch (op) {
    case EOpConvNumeric:
        if (glslang::isTypeInt(a.type)) {
            return type == EbtDouble ? converted<double>(a) : converted<float>(a);
        }
        // The sum is a quiet NaN, which stays one however many of its bits are cut off.
        return a.is_real() && std::isnan(a.real()) ? std::optional(a.real() + 1) : std::nullopt;
    case EOpIntBitsToFloat:
    case EOpUintBitsToFloat:
        return from_single_bits(static_cast<std::uint32_t>(a.bits() << (32 - width_of(a.type))));
    case EOpDiv: return a.real() / b.real();
    case EOpMod: {
        const double rest = std::fmod(a.real(), b.real());
        return rest != 0 && (rest < 0) != (b.real() < 0) ? rest + b.real() : rest;
    }
    case EOpRound:
    case EOpRoundEven: return std::nearbyint(a.real());
    case EOpSign: return a.real() > 0 ? 1 : a.real() < 0 ? -1 : a.real();
    case EOpMin: return least(a.real(), b.real());
    case EOpMax: return most(a.real(), b.real());
    case EOpClamp: return least(most(a.real(), b.real()), c.real());
    default: return std::nullopt;
    }
}

} // namespace

void refold(glslang::TOperator op, glslang::TConstUnionArray& values, TBasicType type,
            std::initializer_list<const TIntermNode*> operands) {
    for (int i = 0; i < values.size(); ++i) {
        const auto operand = [&](std::size_t position) {
            if (position >= operands.size()) {
                return Component{};
            }
            const auto& node = *operands.begin()[position]->getAsConstantUnion();
            const glslang::TConstUnionArray& all = node.getConstArray();
            // A scalar stands for every component.
            return Component{node.getBasicType(), all[std::min(i, all.size() - 1)]};
        };
        const Component a = operand(0), b = operand(1);
        TConstUnion& value = values[i];
        if (glslang::isTypeFloat(type)) {
            const auto exact = real_result(op, type, a, b, operand(2));
            value.setDConst(rounded(exact.value_or(value.getDConst()), type));
        } else if (glslang::isTypeInt(type)) {
            if (const auto bits = integer_result(op, type, a, b)) {
                set_integer(value, type, *bits);
            }
        } else if (a.is_real() && (op == EOpLessThanEqual || op == EOpGreaterThanEqual)) {
            value.setBConst(op == EOpLessThanEqual ? a.real() <= b.real() : a.real() >= b.real());
        } else if ((op == EOpEqual || op == EOpNotEqual) && holds_nan(**operands.begin())) {
            // glslang takes any constant to equal itself.
            value.setBConst(op == EOpNotEqual);
        }
    }
}

float to_single(double value) {
    if (!std::isnan(value)) {
        return static_cast<float>(value);
    }
    const auto bits = std::bit_cast<std::uint64_t>(value);
    return std::bit_cast<float>(
        static_cast<std::uint32_t>(bits >> 63 << 31 | (bits >> extra_fraction & 0x7FFFFFFF)));
}

} // namespace kernlet::compiler::glsl
