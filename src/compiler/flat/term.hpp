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
inline Term apply(Op op, Term a) { return a.builder->add(op, a.type(), {a}); }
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
inline Term less_equal(Term a, Term b) { return compare(Op::less_equal, a, b); }
inline Term is_nan(Term a) { return !equal(a, a); }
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
inline Term to_integer(Type type, Term a, bool is_signed) {
    return a.builder->add(is_signed ? Op::to_signed : Op::to_unsigned, type, {a});
}
inline Term to_half(Term a) { return a.builder->add(Op::to_half, Type::u32, {a}); }
inline Term from_half(Term a) { return a.builder->add(Op::from_half, Type::f32, {a}); }
inline Term operator-(Term a) { return is_float(a.type()) ? apply(Op::negate, a) : 0 - a; }
inline Term absolute(Term a) { return apply(Op::absolute, a); }
inline Term fused(Term a, Term b, Term c) { return a.builder->add(Op::fused, a.type(), {a, b, c}); }

// Only the first operand of these needs a test for NaN, which a constant spares.
inline Term minimum(Term a, Term b) {
    return b.constant() ? apply(Op::minimum, b, a) : apply(Op::minimum, a, b);
}
inline Term maximum(Term a, Term b) {
    return b.constant() ? apply(Op::maximum, b, a) : apply(Op::maximum, a, b);
}
/// NaN gives `low`.
inline Term clamp(Term x, Term low, Term high) { return minimum(maximum(x, low), high); }
inline Term clamp(Term x, double low, double high) { return clamp(x, like(x, low), like(x, high)); }

inline Term trailing_zeros(Term bits) { return apply(Op::count_bits, ~bits & (bits - 1)); }
/// The position of the lowest or highest bit that is set, as a u32; all ones if there is none.
inline Term lowest_bit(Term bits) {
    const Term count = convert(Type::u32, trailing_zeros(bits));
    return select(is_zero(bits), like(count, -1), count);
}
inline Term highest_bit(Term bits) {
    return (width_of(bits.type()) - 1) - convert(Type::u32, apply(Op::leading_zeros, bits));
}

inline Term lane(Term vector, Term position) { return apply(Op::lane, vector, position); }
inline Term lane(Term vector, std::uint32_t position) {
    return lane(vector, vector.builder->uint(position));
}
inline Term with_lane(Term vector, Term position, Term value) {
    return vector.builder->add(Op::with_lane, vector.type(), {vector, position, value});
}
inline Term ramp(Term first, std::uint32_t step) {
    return step == 0 ? first : apply(Op::ramp, first, first.builder->uint(step));
}
inline Term lane_bits(Term mask) { return mask.builder->add(Op::lane_bits, Type::u32, {mask}); }
inline Term any(Term mask) { return !is_zero(lane_bits(mask)); }
inline Term all(Term mask) {
    return equal(lane_bits(mask), lane_bits(mask.builder->boolean(true)));
}

/// A load of one element with no guard, or with `stored` a store.
inline Node plain_access(Type type, const Access& access, Term index,
                         std::optional<Term> stored = {}) {
    Node node{.op = stored ? Op::store : Op::load,
              .type = stored ? Type::none : type,
              .in = values_of({index.builder->boolean(true), index, index.builder->uint(0)}),
              .access = access};
    if (stored) {
        node.in.push_back(stored->value);
    }
    return node;
}

/// A thread's place in its subgroup.
inline Term own_lane(Builder& code) { return code.input(local_index) & (subgroup_size - 1); }

} // namespace kernlet::compiler::flat
