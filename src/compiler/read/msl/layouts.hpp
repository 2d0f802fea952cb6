#pragma once

#include "compiler/read/llvm/unit.hpp"
#include "core/reflection.hpp"

#include <span>

namespace kernlet::compiler::msl {

/// Completes the bindings from the types of the wrapper's parameters, as clang has laid them out.
/// Throws llvm::Refusal.
void read_layouts(const llvm::Unit& unit, std::span<Binding> bindings);

} // namespace kernlet::compiler::msl
