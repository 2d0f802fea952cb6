#pragma once

#include "compiler/flat/operations.hpp"

namespace kernlet::compiler::flat {

struct Term;

/// One of SPIR-V's scalar types.
struct Number {
    enum class Kind : std::uint8_t { boolean, integer, real, brain };

    Kind kind = Kind::integer;
    unsigned bits = 32;

    bool is_real() const { return kind >= Kind::real; }
    std::uint32_t bytes() const { return bits / 8; }
    /// What holds it between operations.
    Type stored() const;
    /// The stored value in the type that arithmetic uses: a float of 32 bits or more, or an integer
    /// with its sign extended if `is_signed`.
    Term widen(Term value, bool is_signed = false) const;
    /// The other way, rounding or wrapping.
    Term narrow(Term value) const;

    bool operator==(const Number&) const = default;
};

} // namespace kernlet::compiler::flat
