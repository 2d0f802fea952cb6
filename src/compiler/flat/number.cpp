#include "compiler/flat/number.hpp"

#include "compiler/flat/term.hpp"

namespace kernlet::compiler::flat {

Type Number::stored() const {
    if (kind == Kind::boolean) {
        return Type::boolean;
    }
    const bool real = is_real() && bits >= 32;
    return bits == 64 ? (real ? Type::f64 : Type::u64) : (real ? Type::f32 : Type::u32);
}

Term Number::widen(Term value, bool is_signed) const {
    if (bits >= 32 || kind == Kind::boolean) {
        return value;
    }
    if (kind == Kind::integer) {
        return is_signed
                   ? apply(Op::shift_right_signed, value << (32 - bits), like(value, 32 - bits))
                   : value;
    }
    return kind == Kind::brain ? bitcast(Type::f32, value << 16) : from_half(value);
}

Term Number::narrow(Term value) const {
    if (bits >= 32 || kind == Kind::boolean) {
        return value;
    }
    if (kind == Kind::integer) {
        return value & ((1U << bits) - 1);
    }
    if (kind == Kind::real) {
        return to_half(value);
    }
    const Term word = bitcast(Type::u32, value);
    return select(less(like(word, 0x7f800000), word & 0x7fffffff), like(word, 0x7fc0),
                  (word + 0x7fff + (word >> 16 & 1)) >> 16);
}

} // namespace kernlet::compiler::flat
