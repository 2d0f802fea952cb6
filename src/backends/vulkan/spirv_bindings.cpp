#include "backends/vulkan/spirv_bindings.hpp"

namespace kernlet::backend::vulkan {

Positions renumber_bindings(compiler::spirv::Module& module,
                            std::span<const compiler::Binding> bindings) {
    using Slot = std::pair<std::uint32_t, std::uint32_t>;
    std::map<Slot, std::uint32_t> used;
    for (std::uint32_t position = 0; position < bindings.size(); ++position) {
        const compiler::Binding& binding = bindings[position];
        if (binding.used && binding.kind != compiler::BindingKind::push_constant) {
            used.emplace(Slot{binding.group, binding.index}, position);
        }
    }

    Positions positions;
    // Clear of the launch block, which comes right after the bindings.
    std::uint32_t next_unused = bindings.size() + 1;
    for (const compiler::spirv::Instruction& each : module.globals) {
        const auto variable = each.result;
        const auto group = module.decoration(variable, spv::DecorationDescriptorSet);
        const auto index = module.decoration(variable, spv::DecorationBinding);
        if (!group || !index) {
            continue;
        }
        const auto found = used.find({*group, *index});
        module.decorate(variable, spv::DecorationDescriptorSet, {0});
        module.decorate(
            variable, spv::DecorationBinding,
            {found == used.end() ? next_unused++ : positions[variable] = found->second});
    }
    return positions;
}

} // namespace kernlet::backend::vulkan
