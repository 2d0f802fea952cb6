#pragma once

#include "compiler/spirv/module.hpp"
#include "core/reflection.hpp"

#include <span>

namespace kernlet::backend::vulkan {

/// For each global variable that a used binding stands for, that binding's position.
using Positions = std::map<compiler::spirv::Id, std::uint32_t>;

/// Moves every used binding into set 0, with its position as its number: only one set can be
/// pushed.
Positions renumber_bindings(compiler::spirv::Module& module,
                            std::span<const compiler::Binding> bindings);

} // namespace kernlet::backend::vulkan
