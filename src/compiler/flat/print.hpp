#pragma once

#include "compiler/flat/code.hpp"

namespace kernlet::compiler::flat {

/// A kernel and the functions that it calls, as text. Values are numbered in the order of the text.
std::string print(const Code& code);

/// "global_id.x", or "given3".
std::string input_name(std::uint32_t which);

/// The functions that `code` reaches, each once and after those that it calls. Two of one name are
/// the same.
std::vector<const Code*> functions_of(const Code& code);

} // namespace kernlet::compiler::flat
