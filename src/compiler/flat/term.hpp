#pragma once

#include "compiler/flat/builder.hpp"

/// Arithmetic on Terms. A number beside one takes its type. Integers count as unsigned.
namespace kernlet::compiler::flat {

inline std::vector<Value> values_of(const Terms& terms) {
    std::vector<Value> values;
    values.reserve(terms.size());
    for (const Term& term : terms) {
        values.push_back(term.value);
    }
    return values;
}

inline Term like(Term model, double value) { return model.builder->number(model.type(), value); }
inline Term apply(Op op, Term a, Term b) { return a.builder->add(op, a.type(), {a, b}); }
inline Term compare(Op op, Term a, Term b) { return a.builder->add(op, Type::boolean, {a, b}); }

#define KERNLET_OPERATOR(symbol, op)                                                               \
    inline Term operator symbol(Term a, Term b) { return apply(Op::op, a, b); }                    \
    inline Term operator symbol(Term a, double b) { return apply(Op::op, a, like(a, b)); }         \
    inline Term operator symbol(double a, Term b) { return apply(Op::op, like(b, a), b); }
KERNLET_OPERATOR(+, add)
KERNLET_OPERATOR(-, subtract)
KERNLET_OPERATOR(*, multiply)
KERNLET_OPERATOR(/, divide)
KERNLET_OPERATOR(&, bit_and)
KERNLET_OPERATOR(|, bit_or)
KERNLET_OPERATOR(^, bit_xor)
KERNLET_OPERATOR(<<, shift_left)
KERNLET_OPERATOR(>>, shift_right)
#undef KERNLET_OPERATOR

inline Term operator!(Term a) { return a.builder->add(Op::logical_not, Type::boolean, {a}); }
inline Term operator~(Term a) { return a ^ -1; }
inline Term equal(Term a, Term b) {
    return a.type() == Type::boolean ? !(a ^ b) : compare(Op::equal, a, b);
}
inline Term is_zero(Term a) { return equal(a, like(a, 0)); }
inline Term less(Term a, Term b) { return compare(Op::less, a, b); }
inline Term less_signed(Term a, Term b) { return compare(Op::less_signed, a, b); }
inline Term is_negative(Term a) {
    return is_float(a.type()) ? less(a, like(a, 0)) : less_signed(a, like(a, 0));
}
inline Term select(Term condition, Term a, Term b) {
    return a.builder->add(Op::select, a.type(), {condition, a, b});
}
inline Term bitcast(Type type, Term a) { return a.builder->add(Op::bitcast, type, {a}); }
inline Term convert(Type type, Term a, bool is_signed = false) {
    return a.builder->add(is_signed ? Op::convert_signed : Op::convert, type, {a});
}
/// A function of the kernel library. Without `type` it gives its first operand's.
inline Term call(std::string_view name, const Terms& in, Type type = Type::none) {
    return in[0].builder->add(Op::call, type == Type::none ? in[0].type() : type, in, 0, name);
}
inline Term operator-(Term a) { return is_float(a.type()) ? call("negate", {a}) : 0 - a; }

} // namespace kernlet::compiler::flat
