#pragma once

#include "backends/vulkan/spirv_module.hpp"
#include "core/reflection.hpp"

#include <span>

namespace kernlet::backend::vulkan {

/// For each global variable that a used binding stands for, that binding's position.
using Positions = std::map<Id, std::uint32_t>;

/// Moves every used binding into set 0, with its position as its number: only one set can be
/// pushed.
Positions renumber_bindings(SpirvModule& module, std::span<const shader::Binding> bindings);

} // namespace kernlet::backend::vulkan
