#pragma once

#include "compiler/emit/speller.hpp"

namespace kernlet::compiler::emit {

/// The headers that a kernel needs, once `speller` has written it.
std::string library_for(const Speller& speller, const Facts& facts, bool has_interior);

} // namespace kernlet::compiler::emit
