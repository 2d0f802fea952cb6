#include "backends/vulkan/spirv_bindings.hpp"

#include <algorithm>

namespace kernlet::backend::vulkan {
namespace {

/// Narrower numbers in push constants need features of their own.
bool has_only_wide_scalars(const shader::Type& type) {
    if (type.kind == shader::Type::Kind::scalar) {
        return type.size >= 4;
    }
    if (type.kind == shader::Type::Kind::array) {
        return has_only_wide_scalars(*type.element);
    }
    return std::ranges::all_of(
        type.members, [](const auto& member) { return has_only_wide_scalars(*member.type); });
}

/// Threads may not index push constants differently from each other.
bool has_only_constant_indices(const SpirvModule& module, Id variable) {
    std::set<Id> constants;
    for (const auto& [op, operands] : module.globals) {
        if (op == spv::OpConstant) {
            constants.insert(operands[1]);
        }
    }
    const std::set<Id> pointers = module.pointers_into(variable);
    return std::ranges::all_of(module.functions, [&](const Instruction& instruction) {
        const Words& operands = instruction.operands;
        return !derives_pointer(instruction) || !pointers.contains(operands[1]) ||
               std::all_of(operands.begin() + 3, operands.end(),
                           [&](Id index) { return constants.contains(index); });
    });
}

} // namespace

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

void mend_size_queries(SpirvModule& module) {
    // Their types first, and then their values.
    std::set<Id> storage_images;
    for (const auto& [op, operands] : module.globals) {
        if (op == spv::OpTypeImage && operands[6] == 2) {
            storage_images.insert(operands[0]);
        }
    }
    for (auto& [op, operands] : module.functions) {
        if ((op == spv::OpLoad || op == spv::OpFunctionParameter) &&
            storage_images.contains(operands[0])) {
            storage_images.insert(operands[1]);
        } else if (op == spv::OpImageQuerySizeLod && storage_images.contains(operands[2])) {
            op = spv::OpImageQuerySize;
            operands.pop_back();
        }
    }
}

std::optional<Id> find_pushable_uniform(const SpirvModule& module, const Positions& positions,
                                        std::span<const shader::Binding> bindings,
                                        std::uint32_t max_size) {
    if (std::ranges::any_of(module.globals, [](const Instruction& global) {
            return global.op == spv::OpVariable &&
                   global.operands[2] == spv::StorageClassPushConstant;
        })) {
        return std::nullopt;
    }
    for (const auto& [variable, position] : positions) {
        const shader::Binding& binding = bindings[position];
        if (binding.kind == shader::BindingKind::uniform && binding.type->size <= max_size &&
            std::ranges::count(positions, position, &Positions::value_type::second) == 1 &&
            has_only_wide_scalars(*binding.type) && has_only_constant_indices(module, variable)) {
            return variable;
        }
    }
    return std::nullopt;
}

} // namespace kernlet::backend::vulkan
