#pragma once

#include "compiler/read/msl/lexer.hpp"

namespace kernlet::compiler::msl {

/// Finds out whose name each word is, and from that which `<` and `>` are a template's brackets.
/// All other brackets must have their partners already.
void resolve_names(std::vector<Token>& tokens);

} // namespace kernlet::compiler::msl
