// The driver divides by a constant as slowly as by any number.

#include "compiler/flat/copier.hpp"
#include "compiler/flat/passes/cuda/passes.hpp"

#include <bit>
#include <cmath>

namespace kernlet::compiler::flat {
namespace {

/// After Granlund and Montgomery, "Division by Invariant Integers using Multiplication".
Term quotient(Term a, std::uint32_t divisor) {
    const int bits = std::bit_width(divisor - 1);
    const std::uint64_t factor = (((std::uint64_t{1} << bits) - divisor) << 32) / divisor + 1;
    const Term high = apply(Op::high_product, a, a.builder->uint(factor));
    return std::has_single_bit(divisor) ? a >> bits : (((a - high) >> 1) + high) >> (bits - 1);
}

Term signed_quotient(Term a, std::uint64_t divisor) {
    const Term sign = apply(Op::shift_right_signed, a, like(a, width_of(a.type()) - 1));
    if (std::has_single_bit(divisor)) {
        return apply(Op::shift_right_signed,
                     a + (sign & a.builder->constant(a.type(), divisor - 1)),
                     like(a, std::countr_zero(divisor)));
    }
    return (quotient((a ^ sign) - sign, divisor) ^ sign) - sign;
}

} // namespace

void divide_by_constants(Code& code) {
    rewrite(code, [](Builder& to, const Node& node, const Terms& x) -> std::optional<Terms> {
        const std::uint64_t divisor = is_division(node.op) ? x[1].constant().value_or(0) : 0;
        if (node.type == Type::f32) {
            const float inverse = 1 / std::bit_cast<float>(std::uint32_t(divisor));
            const bool is_exact = divisor % (1 << 23) == 0 && std::isnormal(inverse);
            return is_exact ? std::optional(Terms{x[0] * inverse}) : std::nullopt;
        }
        if (divisor == 0 || divisor > INT32_MAX ||
            (node.type != Type::u32 && (node.type != Type::u64 || !std::has_single_bit(divisor)))) {
            return std::nullopt;
        }
        const bool is_signed = node.op == Op::divide_signed || node.op == Op::remainder_signed;
        const Term whole = is_signed ? signed_quotient(x[0], divisor) : quotient(x[0], divisor);
        return Terms{node.op < Op::remainder ? whole
                                             : x[0] - whole * to.constant(node.type, divisor)};
    });
}

} // namespace kernlet::compiler::flat
