#pragma once

#include "compiler/flat/code.hpp"

namespace kernlet::compiler::flat {

/// The first rule of code.hpp or of the table of operations that a kernel or one of its functions
/// breaks, and where; empty if there is none. Its time follows the code's length.
std::string first_fault(const Code& code);

} // namespace kernlet::compiler::flat
