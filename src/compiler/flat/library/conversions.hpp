#pragma once

#include "compiler/flat/term.hpp"
#include "core/program.hpp"

namespace kernlet::compiler::flat {

/// For `to_signed` and `to_unsigned`, and for halves where the processor has none. Nothing for
/// any other node.
std::optional<Term> expand_conversion(const Node& node, const Terms& operands,
                                      const Environment& environment);

} // namespace kernlet::compiler::flat
