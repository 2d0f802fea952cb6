#include "compiler/spirv/capabilities.hpp"

#include "compiler/spirv/tools.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace kernlet::compiler::spirv {
namespace {

/// The feature that a capability needs: "" for none, and nothing if no device offers it.
std::optional<std::string_view> feature_for(std::uint32_t capability) {
    using namespace spv;
    switch (capability) {
    case CapabilityCooperativeMatrixKHR: return "cooperative_matrix";
    case CapabilityBFloat16CooperativeMatrixKHR: return "bf16";
    case CapabilityShader:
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

} // namespace

void check_capabilities(const Module& module, Id entry, const Environment& environment) {
    for (const Id id : module.reached_from(entry)) {
        if (module.functions.contains(id) &&
            std::ranges::any_of(module.functions.at(id).code, compares_depth)) {
            throw module.error(
                "the shader uses a comparison (shadow) sampler, which kernlet does not offer");
        }
    }
    for (const std::uint32_t capability : module.capabilities) {
        const auto feature = feature_for(capability);
        if (feature && (feature->empty() || environment.features.contains(*feature))) {
            continue;
        }
        throw module.error(
            fmt::format("the shader has SPIR-V's capability {}{}", capability_name(capability),
                        feature ? fmt::format(" and so needs the feature '{}', which {} lacks",
                                              *feature, environment.device)
                                : ", which kernlet does not offer"));
    }
}

} // namespace kernlet::compiler::spirv
