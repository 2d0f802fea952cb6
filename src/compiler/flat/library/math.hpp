#pragma once

#include "compiler/flat/library/library.hpp"

namespace kernlet::compiler::flat {

/// Builds a function from Op::sin to Op::log2, or Op::fmod, ldexp, fraction_of, significand_of or
/// exponent_of, for f32 or f64, with C's special values. The exponent that ldexp takes, within
/// +-4096, and the one that exponent_of gives are signed numbers in a u32.
///
/// The last five are exact. The others are within 3 units in the last place in f32 (pow: 4), and 2
/// in f64 (tan: 3). It adds no block: huge angles and quotients go through a guarded call.
Term elementary(Library& library, Op op, const Terms& x);

} // namespace kernlet::compiler::flat
