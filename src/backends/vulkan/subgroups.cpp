#include "backends/vulkan/subgroups.hpp"

#include "core/extent.hpp"

#include "backends/vulkan/private_builtins.hpp"

#include <algorithm>

namespace kernlet::backend::vulkan {

using namespace compiler::spirv;

bool uses_subgroups(const Module& module) {
    return std::ranges::any_of(module.capabilities, [](std::uint32_t each) {
        return (each >= spv::CapabilityGroupNonUniform &&
                each <= spv::CapabilityGroupNonUniformQuad) ||
               each == spv::CapabilityCooperativeMatrixKHR;
    });
}

SubgroupChoice choose_subgroups(const Module& module, const Extent& group_size,
                                std::uint32_t wanted, const Capabilities& has) {
    if ((wanted == 0 && !uses_subgroups(module)) ||
        !(has.v13.subgroupSizeControl || has.size_control.subgroupSizeControl)) {
        return {};
    }
    const auto& sizes = has.subgroup_sizes;
    const std::uint32_t size = wanted != 0 ? wanted : has.properties11.subgroupSize;
    const bool can_require =
        has.sizes_subgroups() &&
        volume(group_size) <= std::uint64_t{size} * sizes.maxComputeWorkgroupSubgroups;
    // Where the size is allowed to vary, the shader reads the one that runs.
    SubgroupChoice choice =
        can_require
            ? SubgroupChoice{.size = size}
            : SubgroupChoice{VK_PIPELINE_SHADER_STAGE_CREATE_ALLOW_VARYING_SUBGROUP_SIZE_BIT};
    if ((has.v13.computeFullSubgroups || has.size_control.computeFullSubgroups) &&
        group_size[0] % (can_require ? size : sizes.maxSubgroupSize) == 0) {
        choice.flags |= VK_PIPELINE_SHADER_STAGE_CREATE_REQUIRE_FULL_SUBGROUPS_BIT;
    }
    return choice;
}

Extent join_rows(Module& module, const Extent& group_size) {
    const std::uint64_t x = group_size[0], y = group_size[1], z = group_size[2];
    for (const Instruction& each : module.globals) {
        if (module.decoration(each.result, spv::DecorationBuiltIn) == spv::BuiltInWorkgroupSize) {
            module.remove_decorations(each.result);
        }
    }
    std::erase_if(module.execution_modes,
                  [](const Instruction& mode) { return mode[1] == spv::ExecutionModeLocalSize; });
    module.execution_modes.push_back({spv::OpExecutionMode,
                                      0,
                                      0,
                                      {module.entry(), literal(spv::ExecutionModeLocalSize),
                                       literal(x * y * z), literal(1), literal(1)}});

    const PrivateBuiltins ids(module,
                              {spv::BuiltInLocalInvocationId, spv::BuiltInGlobalInvocationId});
    before_entry(module, [&](Builder& code) {
        const Id uvec3 = module.vector_type(module.uint_type(), 3);
        const auto vector = [&](Id a, Id b, Id c) {
            return code.value(spv::OpCompositeConstruct, uvec3, {a, b, c});
        };
        const auto with = [&](spv::Op op, Id a, Id b) { return code.value(op, uvec3, {a, b}); };
        const Id size = vector(module.constant(x), module.constant(y), module.constant(z));
        const Id steps = vector(module.constant(1), module.constant(x), module.constant(x * y));
        const Id index = code.load_builtin(spv::BuiltInLocalInvocationIndex, module.uint_type());
        const Id local =
            with(spv::OpUMod, with(spv::OpUDiv, vector(index, index, index), steps), size);
        const Id first = with(spv::OpIMul, code.load_builtin(spv::BuiltInWorkgroupId, uvec3), size);
        ids.store(code, spv::BuiltInLocalInvocationId, local);
        ids.store(code, spv::BuiltInGlobalInvocationId, with(spv::OpIAdd, first, local));
    });
    return {x * y * z, 1, 1};
}

} // namespace kernlet::backend::vulkan
