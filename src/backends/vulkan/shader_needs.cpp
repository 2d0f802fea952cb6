#include "backends/vulkan/shader_needs.hpp"

#include "core/text.hpp"

#include <kernlet/error.hpp>

#include <algorithm>

namespace kernlet::backend::vulkan {

void require_narrow_storage(const shader::spirv::Module& module, const Capabilities& has) {
    const auto require = [&](spv::Capability capability, VkBool32 present, const char* feature,
                             int bits, const char* place) {
        if (!present && module.capabilities.contains(capability)) {
            throw module.error(concat("the shader has ", bits, "-bit numbers in ", place,
                                      " and so needs Vulkan's ", feature,
                                      ", which this driver lacks. Pack them into 32-bit words"));
        }
    };
    require(spv::CapabilityStorageBuffer16BitAccess, has.v11.storageBuffer16BitAccess,
            "storageBuffer16BitAccess", 16, "a storage buffer");
    require(spv::CapabilityUniformAndStorageBuffer16BitAccess,
            has.v11.uniformAndStorageBuffer16BitAccess, "uniformAndStorageBuffer16BitAccess", 16,
            "a uniform buffer");
    require(spv::CapabilityStoragePushConstant16, has.v11.storagePushConstant16,
            "storagePushConstant16", 16, "push constants");
    require(spv::CapabilityStorageBuffer8BitAccess, has.v12.storageBuffer8BitAccess,
            "storageBuffer8BitAccess", 8, "a storage buffer");
    require(spv::CapabilityUniformAndStorageBuffer8BitAccess,
            has.v12.uniformAndStorageBuffer8BitAccess, "uniformAndStorageBuffer8BitAccess", 8,
            "a uniform buffer");
    require(spv::CapabilityStoragePushConstant8, has.v12.storagePushConstant8,
            "storagePushConstant8", 8, "push constants");
}

void refuse_atomics_through_pointers(const shader::spirv::Module& module) {
    using namespace shader::spirv;
    for (const auto& [id, function] : module.functions) {
        std::set<Id> chosen;
        for (const Instruction& each : function.code) {
            const bool follows = (is_access_chain(each.op) || each.op == spv::OpPtrAccessChain ||
                                  each.op == spv::OpCopyObject) &&
                                 chosen.contains(each[0]);
            if (follows || each.op == spv::OpSelect || each.op == spv::OpPhi ||
                each.op == spv::OpLoad || each.op == spv::OpFunctionCall) {
                chosen.insert(each.result);
            } else if (is_atomic(each.op) && chosen.contains(each[0]) &&
                       module.storage_of(each[0]) == spv::StorageClassWorkgroup) {
                throw module.error("the shader has an atomic operation on group memory through a "
                                   "variable pointer, which NVIDIA's Vulkan driver drops. Use "
                                   "the device \"cuda\"");
            }
        }
    }
}

bool uses_subgroups(const shader::spirv::Module& module) {
    return std::ranges::any_of(module.capabilities, [](std::uint32_t each) {
        return (each >= spv::CapabilityGroupNonUniform &&
                each <= spv::CapabilityGroupNonUniformQuad) ||
               each == spv::CapabilityCooperativeMatrixKHR;
    });
}

SubgroupChoice choose_subgroups(const shader::spirv::Module& module, const Extent& group_size,
                                const Capabilities& has) {
    if (!uses_subgroups(module) ||
        !(has.v13.subgroupSizeControl || has.size_control.subgroupSizeControl)) {
        return {};
    }
    const auto& sizes = has.subgroup_sizes;
    const std::uint32_t usual = has.properties11.subgroupSize;
    const bool can_require = (sizes.requiredSubgroupSizeStages & VK_SHADER_STAGE_COMPUTE_BIT) &&
                             group_size[0] * group_size[1] * group_size[2] <=
                                 std::uint64_t{usual} * sizes.maxComputeWorkgroupSubgroups;
    // Where the size is allowed to vary, the shader reads the one that runs.
    SubgroupChoice choice =
        can_require
            ? SubgroupChoice{.size = usual}
            : SubgroupChoice{VK_PIPELINE_SHADER_STAGE_CREATE_ALLOW_VARYING_SUBGROUP_SIZE_BIT};
    if ((has.v13.computeFullSubgroups || has.size_control.computeFullSubgroups) &&
        group_size[0] % (can_require ? usual : sizes.maxSubgroupSize) == 0) {
        choice.flags |= VK_PIPELINE_SHADER_STAGE_CREATE_REQUIRE_FULL_SUBGROUPS_BIT;
    }
    return choice;
}

} // namespace kernlet::backend::vulkan
