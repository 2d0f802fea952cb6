#pragma once

#include "compiler/flat/library/library.hpp"

namespace kernlet::compiler::flat {

/// Builds a function from Op::sin to Op::exponent_of, with C's special values. It adds no block:
/// huge angles and quotients go through a guarded call.
///
/// Those before Op::fmod take only f32, as no language offers them for f64, and are within 3 units
/// in the last place, or 4 for pow. The others take f64 too, and are exact. The exponent that ldexp
/// takes, within +-4096, and the one that exponent_of gives are signed numbers in a u32.
Term elementary(Library& library, Op op, const Terms& x);

} // namespace kernlet::compiler::flat
