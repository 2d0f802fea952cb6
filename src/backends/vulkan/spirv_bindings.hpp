#pragma once

#include "backends/vulkan/spirv_module.hpp"
#include "shader/reflection.hpp"

#include <span>

namespace kernlet::backend::vulkan {

/// For each global variable that a used binding stands for, that binding's position.
using Positions = std::map<Id, std::uint32_t>;

/// Moves every used binding into set 0, with its position as its number: only one set can be
/// pushed.
Positions renumber_bindings(SpirvModule& module, std::span<const shader::Binding> bindings);

/// naga asks a storage image for its layers at a mip level, which Vulkan forbids.
void mend_size_queries(SpirvModule& module);

/// The variable of the first uniform that could just as well be `max_size` bytes of push constants.
std::optional<Id> find_pushable_uniform(const SpirvModule& module, const Positions& positions,
                                        std::span<const shader::Binding> bindings,
                                        std::uint32_t max_size);

} // namespace kernlet::backend::vulkan
