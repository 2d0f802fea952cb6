// Floating-point arithmetic, conversions and products of matrices.

#include "compiler/flat/flatten/flattener.hpp"

#include <cmath>

namespace kernlet::compiler::flat {
namespace {

/// The nearest integer in the range, and 0 for NaN.
Term to_integer(Term x, Number result, bool is_signed) {
    if (result.bits < 32) {
        const double end = std::ldexp(1, int(result.bits) - int{is_signed});
        const Term within = clamp(x, is_signed ? -end : 0, end - 1);
        x = select(is_nan(x), like(x, 0), within);
    }
    return flat::to_integer(result.stored(), x, is_signed);
}

/// As binary16, with what is too small to be normal there flushed to zero.
Term quantize(Term x) {
    const Term half = to_half(x);
    return from_half(select(is_zero(half & 0x7c00), half & 0x8000, half));
}

/// As a float that rounds to 16 bits as `x` itself does: its last bit says whether any were lost.
Term round_to_odd(Term x) {
    const Term nearest = convert(Type::f32, x), back = convert(x.type(), nearest);
    const Term bits = bitcast(Type::u32, nearest);
    const Term smaller = select(less(absolute(x), absolute(back)), bits - 1, bits);
    return bitcast(Type::f32, select(less(x, back) | less(back, x), smaller | 1, bits));
}

/// The number of the type `result` next to `x` in the direction of `mode`, widened.
Term round_directed(Term x, Number result, std::uint32_t mode) {
    const Term nearest = result.narrow(convert(Type::f32, x)), bits = bitcast(Type::u32, nearest);
    const Term size = absolute(x), rounded = absolute(convert(x.type(), result.widen(nearest)));
    const Term outward = mode == spv::FPRoundingModeRTZ   ? x.builder->boolean(false)
                         : mode == spv::FPRoundingModeRTN ? is_negative(x)
                                                          : !is_negative(x);
    return result.widen(
        bitcast(result.stored(), select(outward, select(less(rounded, size), bits + 1, bits),
                                        select(less(size, rounded), bits - 1, bits))));
}

/// A product that no sum may be fused with.
Term unfused(Term x) {
    const Node node = x.node();
    return node.op == Op::multiply
               ? apply(Op::rounded_product, {x.builder, node.in[0]}, {x.builder, node.in[1]})
               : x;
}

Term remainder(Term a, Term b, bool sign_of_divisor) {
    const Term rest = apply(Op::fmod, a, b);
    if (!sign_of_divisor) {
        return rest;
    }
    return select((!is_zero(rest)) & (is_negative(rest) ^ is_negative(b)), rest + b, rest);
}

Term operate(spv::Op op, const Terms& x, Number result, bool fusable) {
    const Term a = x.front(), b = x.back();
    const Type computed = result.bits == 64 ? Type::f64 : Type::f32;
    switch (op) {
    case spv::OpFNegate: return -a;
    case spv::OpFAdd: return fusable ? a + b : unfused(a) + unfused(b);
    case spv::OpFSub: return fusable ? a - b : unfused(a) - unfused(b);
    case spv::OpFMul:
    case spv::OpVectorTimesScalar:
    case spv::OpMatrixTimesScalar:
        return fusable || !is_float(a.type()) ? a * b : apply(Op::rounded_product, a, b);
    case spv::OpFDiv: return a / b;
    case spv::OpFRem:
    case spv::OpFMod: return remainder(a, b, op == spv::OpFMod);
    case spv::OpConvertFToU:
    case spv::OpConvertFToS: return to_integer(a, result, op == spv::OpConvertFToS);
    case spv::OpConvertSToF: return convert(computed, a, true);
    case spv::OpConvertUToF: return convert(computed, a);
    case spv::OpFConvert:
        return a.type() == Type::f64 && result.bits == 16 && !a.constant() ? round_to_odd(a)
                                                                           : convert(computed, a);
    case spv::OpQuantizeToF16: return quantize(a);
    case spv::OpIsNan: return is_nan(a);
    case spv::OpIsInf: return equal(absolute(a), like(a, INFINITY));
    case spv::OpFOrdEqual: return equal(a, b);
    case spv::OpFUnordEqual: return !(less(a, b) | less(b, a));
    case spv::OpFOrdNotEqual: return less(a, b) | less(b, a);
    case spv::OpFUnordNotEqual: return !equal(a, b);
    case spv::OpFOrdLessThan: return less(a, b);
    case spv::OpFUnordLessThan: return !less_equal(b, a);
    case spv::OpFOrdGreaterThan: return less(b, a);
    case spv::OpFUnordGreaterThan: return !less_equal(a, b);
    case spv::OpFOrdLessThanEqual: return less_equal(a, b);
    case spv::OpFUnordLessThanEqual: return !less(b, a);
    case spv::OpFOrdGreaterThanEqual: return less_equal(b, a);
    default: return !less(a, b);
    }
}

bool is_componentwise(spv::Op op) {
    const auto between = [&](spv::Op first, spv::Op last) { return op >= first && op <= last; };
    return op == spv::OpFNegate || op == spv::OpFAdd || op == spv::OpFSub || op == spv::OpFMul ||
           op == spv::OpFDiv || between(spv::OpFRem, spv::OpMatrixTimesScalar) ||
           between(spv::OpConvertFToU, spv::OpConvertUToF) ||
           between(spv::OpFConvert, spv::OpQuantizeToF16) || between(spv::OpIsNan, spv::OpIsInf) ||
           between(spv::OpFOrdEqual, spv::OpFUnordGreaterThanEqual);
}

/// Of two matrices by columns, where the first has `inner` columns and the second `inner` rows.
Terms product(const Terms& a, const Terms& b, std::size_t inner, bool fusable) {
    const std::size_t rows = a.size() / inner;
    Terms result;
    for (std::size_t at = 0; at < rows * (b.size() / inner); ++at) {
        for (std::size_t k = 0; k < inner; ++k) {
            const Term term = operate(
                spv::OpFMul, {a[k * rows + at % rows], b[at / rows * inner + k]}, {}, fusable);
            if (k == 0) {
                result.push_back(term);
            } else {
                result.back() = result.back() + term;
            }
        }
    }
    return result;
}

} // namespace

Term dot(const Terms& a, const Terms& b) { return product(a, b, a.size(), true).front(); }

bool flatten_real(Flattener& self, const Instruction& each) {
    const bool fusable = !self.module.decoration(each.result, spv::DecorationNoContraction);
    if (const auto mode = self.module.decoration(each.result, spv::DecorationFPRoundingMode);
        each.op == spv::OpFConvert && mode && *mode != spv::FPRoundingModeRTE &&
        self.number_of(each.type).bits < 64) {
        map_components(self, each, 0, false, [&](const Terms& x) {
            return round_directed(x[0], self.number_of(each.type), *mode);
        });
        return true;
    }
    if (each.op == spv::OpFDiv && self.is_fast(each)) {
        self.finish(each, {self.widened(each[0])[0] *
                           apply(Op::quick_reciprocal, self.widened(each[1])[0])});
        return true;
    }
    if (is_componentwise(each.op)) {
        const Number result = self.number_of(each.type);
        map_components(self, each, 0, each.op == spv::OpConvertSToF,
                       [&](const Terms& x) { return operate(each.op, x, result, fusable); });
        return true;
    }
    // A vector's components, or a matrix's columns.
    const auto first_parts = [&] { return self.layouts.of(self.module.type_of(each[0])).parts; };
    switch (each.op) {
    case spv::OpDot:
    case spv::OpVectorTimesMatrix:
    case spv::OpMatrixTimesVector:
    case spv::OpMatrixTimesMatrix:
    case spv::OpOuterProduct: {
        const Terms a = self.widened(each[0]), b = self.widened(each[1]);
        self.finish(each,
                    product(a, b, each.op == spv::OpOuterProduct ? 1 : first_parts(), fusable));
        return true;
    }
    case spv::OpTranspose: {
        const Terms from = self.scalars(each[0]);
        const std::size_t columns = first_parts(), rows = from.size() / columns;
        Terms result;
        for (std::size_t at = 0; at < from.size(); ++at) {
            result.push_back(from[at % columns * rows + at / columns]);
        }
        self.define(each, result);
        return true;
    }
    default: return false;
    }
}

} // namespace kernlet::compiler::flat
