#pragma once

#include "compiler/read/source/preprocess.hpp"

namespace kernlet::compiler {

/// Refuses text that would make a compiler recurse past the limits in bounds.hpp.
void check_nesting(const Preprocessed& source, Language language);

} // namespace kernlet::compiler
