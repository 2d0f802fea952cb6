#include "compiler/spirv/capabilities.hpp"

#include "compiler/spirv/tools.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace kernlet::compiler::spirv {
namespace {

/// The feature that a capability needs: "" for none, and nothing if no device offers it.
std::optional<std::string_view> feature_for(std::uint32_t capability) {
    using namespace spv;
    if (is_for_binding_arrays(capability)) {
        return "";
    }
    switch (capability) {
    case CapabilityCooperativeMatrixKHR: return "cooperative_matrix";
    case CapabilityTensorAddressingNV:
    case CapabilityCooperativeMatrixReductionsNV:
    case CapabilityCooperativeMatrixConversionsNV:
    case CapabilityCooperativeMatrixPerElementOperationsNV:
    case CapabilityCooperativeMatrixTensorAddressingNV:
    case CapabilityCooperativeMatrixBlockLoadsNV: return "tiles";
    case CapabilityBFloat16CooperativeMatrixKHR: return "bf16";
    case CapabilityPhysicalStorageBufferAddresses: return "addresses";
    case CapabilityShader:
    case CapabilitySampledBuffer:
    case CapabilityImageBuffer:
    case CapabilityShaderNonUniform:
    case CapabilityDeviceGroup:
    case CapabilityExpectAssumeKHR:
    case CapabilityReplicatedCompositesEXT:
    case CapabilityMatrix:
    case CapabilitySampled1D:
    case CapabilityImage1D:
    case CapabilityImageQuery:
    case CapabilityDerivativeControl:
    case CapabilityStorageImageExtendedFormats:
    // Only a Vulkan driver may lack these, and that back end checks them one by one.
    case CapabilityImageGatherExtended:
    case CapabilityStorageImageReadWithoutFormat:
    case CapabilityStorageImageWriteWithoutFormat:
    case CapabilityStorageBuffer8BitAccess:
    case CapabilityUniformAndStorageBuffer8BitAccess:
    case CapabilityStoragePushConstant8:
    case CapabilityStorageBuffer16BitAccess:
    case CapabilityUniformAndStorageBuffer16BitAccess:
    case CapabilityStoragePushConstant16: return "";
    case CapabilityFloat16: return "f16";
    case CapabilityFloat64: return "f64";
    case CapabilityInt8: return "i8";
    case CapabilityBFloat16TypeKHR:
    case CapabilityBFloat16DotProductKHR:
    case CapabilityInt16: return "i16";
    case CapabilityInt64: return "i64";
    case CapabilityInt64Atomics: return "atomic_i64";
    case CapabilityAtomicFloat32AddEXT: return "atomic_f32";
    case CapabilityAtomicFloat16AddEXT: return "atomic_f16";
    case CapabilityAtomicFloat64AddEXT: return "atomic_f64";
    case CapabilityAtomicFloat16MinMaxEXT: return "atomic_f16_min_max";
    case CapabilityAtomicFloat32MinMaxEXT: return "atomic_f32_min_max";
    case CapabilityAtomicFloat64MinMaxEXT: return "atomic_f64_min_max";
    case CapabilityRoundingModeRTE:
    case CapabilitySignedZeroInfNanPreserve: return "float_controls";
    case CapabilityDenormPreserve: return "subnormals";
    case CapabilityShaderClockKHR: return "clock";
    case CapabilityWorkgroupMemoryExplicitLayoutKHR:
    case CapabilityWorkgroupMemoryExplicitLayout8BitAccessKHR:
    case CapabilityWorkgroupMemoryExplicitLayout16BitAccessKHR: return "group_memory_blocks";
    case CapabilitySubgroupBallotKHR:
    case CapabilitySubgroupVoteKHR:
    case CapabilityQuadControlKHR:
    case CapabilityGroupNonUniformRotateKHR:
    case CapabilityGroupNonUniformClustered:
    case CapabilityGroupNonUniform:
    case CapabilityGroupNonUniformVote:
    case CapabilityGroupNonUniformArithmetic:
    case CapabilityGroupNonUniformBallot:
    case CapabilityGroupNonUniformShuffle:
    case CapabilityGroupNonUniformShuffleRelative:
    case CapabilityGroupNonUniformQuad: return "subgroups";

    case CapabilityDotProduct:
    case CapabilityDotProductInputAll:
    case CapabilityDotProductInput4x8Bit:
    case CapabilityDotProductInput4x8BitPacked: return "dot_product";

    case CapabilityVariablePointers:
    case CapabilityVariablePointersStorageBuffer: return "variable_pointers";
    case CapabilityVulkanMemoryModel:
    case CapabilityVulkanMemoryModelDeviceScope: return "memory_model";
    default: return std::nullopt;
    }
}

bool compares_depth(const Instruction& each) {
    return each.op == spv::OpImageSampleDrefExplicitLod ||
           each.op == spv::OpImageSampleProjDrefExplicitLod || each.op == spv::OpImageDrefGather;
}

/// Whether it gets a buffer address other than the one that a decode function is given.
bool makes_address(const Module& module, const Instruction& each) {
    const auto holds_address = [&](const auto& self, Id type) -> bool {
        const Instruction& declared = module.definition(type);
        if (declared.op == spv::OpTypePointer) {
            return declared[0] == spv::StorageClassPhysicalStorageBuffer;
        }
        return declared.op >= spv::OpTypeArray && declared.op <= spv::OpTypeStruct &&
               std::ranges::any_of(declared.operands, [&](Id part) {
                   return module.definition(part).type == 0 && self(self, part);
               });
    };
    switch (each.op) {
    case spv::OpConvertUToPtr:
    case spv::OpConvertPtrToU: return true;
    case spv::OpBitcast:
        return holds_address(holds_address, each.type) !=
               holds_address(holds_address, module.type_of(each[0]));
    case spv::OpLoad:
        return module.storage_of(each[0]) != spv::StorageClassFunction &&
               holds_address(holds_address, each.type);
    default: return false;
    }
}

} // namespace

bool is_for_binding_arrays(std::uint32_t capability) {
    return (capability >= spv::CapabilityUniformBufferArrayDynamicIndexing &&
            capability <= spv::CapabilityStorageImageArrayDynamicIndexing) ||
           (capability >= spv::CapabilityRuntimeDescriptorArray &&
            capability <= spv::CapabilityStorageTexelBufferArrayNonUniformIndexing);
}

void require_tiles(const Module& module, const Environment& environment) {
    if (!environment.features.contains("tiles")) {
        throw module.error(
            fmt::format("the shader has tiles and so needs the feature 'tiles', which {} lacks: "
                        "its driver has no VK_NV_cooperative_matrix2. Run it on cuda or cpu.",
                        environment.device));
    }
}

void check_capabilities(const Module& module, Id entry, const Environment& environment) {
    const bool decodes = module.capabilities.contains(spv::CapabilityCooperativeMatrixBlockLoadsNV);
    for (const Id id : module.reached_from(entry)) {
        if (!module.functions.contains(id)) {
            continue;
        }
        for (const Instruction& each : module.functions.at(id).code) {
            if (compares_depth(each)) {
                throw module.error(
                    "the shader uses a comparison (shadow) sampler, which kernlet does not offer");
            }
            if (decodes && makes_address(module, each)) {
                throw module.error(
                    "a shader with a tile's decode function can use no buffer address "
                    "but that function's first parameter");
            }
        }
    }
    const auto is_tile = [&](const Instruction& each) {
        return each.op == spv::OpTypeCooperativeMatrixKHR &&
               module.constant_bits(each[1]) == spv::ScopeWorkgroup;
    };
    if (std::ranges::any_of(module.globals, is_tile) ||
        std::ranges::count(module.capabilities, "tiles", feature_for) != 0) {
        require_tiles(module, environment);
    }
    for (const std::uint32_t capability : module.capabilities) {
        const auto feature = feature_for(capability);
        if (feature && (feature->empty() || environment.features.contains(*feature))) {
            continue;
        }
        throw module.error(fmt::format(
            "the shader has SPIR-V's capability {}{}", capability_name(capability),
            feature ? fmt::format(" and so needs the feature '{}', which {} lacks{}", *feature,
                                  environment.device,
                                  *feature == "addresses"
                                      ? ": its driver has no bufferDeviceAddress or shaderInt64"
                                      : "")
                    : ", which kernlet does not offer"));
    }
}

} // namespace kernlet::compiler::spirv
