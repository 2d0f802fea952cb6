#pragma once

#include "compiler/spirv/builder.hpp"

namespace kernlet::compiler::passes {

/// A zero that no compiler sees through, but that each computes before any loop.
spirv::Id hidden_zero(spirv::Builder& code, spirv::Id type);

} // namespace kernlet::compiler::passes
