#include "backends/vulkan/spirv_bindings.hpp"

namespace kernlet::backend::vulkan {

Positions renumber_bindings(SpirvModule& module, std::span<const shader::Binding> bindings) {
    using Slot = std::pair<std::uint32_t, std::uint32_t>;
    std::map<Slot, std::uint32_t> used;
    for (std::uint32_t position = 0; position < bindings.size(); ++position) {
        const shader::Binding& binding = bindings[position];
        if (binding.used && binding.kind != shader::BindingKind::push_constant) {
            used.emplace(Slot{binding.group, binding.index}, position);
        }
    }

    std::map<Id, std::pair<std::uint32_t*, std::uint32_t*>> declared;
    for (auto& [op, operands] : module.decorations) {
        if (op == spv::OpDecorate && operands[1] == spv::DecorationDescriptorSet) {
            declared[operands[0]].first = &operands[2];
        } else if (op == spv::OpDecorate && operands[1] == spv::DecorationBinding) {
            declared[operands[0]].second = &operands[2];
        }
    }

    Positions positions;
    // Clear of the launch block, which comes right after the bindings.
    std::uint32_t next_unused = bindings.size() + 1;
    for (const auto& [variable, slot] : declared) {
        const auto [group, index] = slot;
        if (!group || !index) {
            continue;
        }
        const auto found = used.find({*group, *index});
        *group = 0;
        *index = found == used.end() ? next_unused++ : positions[variable] = found->second;
    }
    return positions;
}

} // namespace kernlet::backend::vulkan
