#include "compiler/spirv/spirv.hpp"

#include "compiler/source/language.hpp"
#include "compiler/spirv/reflect.hpp"
#include "compiler/spirv/tools.hpp"
#include "core/text.hpp"

#include <algorithm>

namespace kernlet::shader::spirv {
namespace {

/// The feature that a capability needs: "" for none, and nothing if no device offers it.
std::optional<std::string_view> feature_for(std::uint32_t capability) {
    using namespace spv;
    constexpr std::uint32_t cooperative_matrix_khr = 6022; // Newer than Debian's headers.
    switch (capability) {
    case cooperative_matrix_khr: return "cooperative_matrix";
    case CapabilityShader:
    case CapabilityMatrix:
    case CapabilitySampled1D:
    case CapabilityImage1D:
    case CapabilityImageQuery:
    case CapabilityImageGatherExtended:
    case CapabilityDerivativeControl:
    case CapabilityStorageImageExtendedFormats:
    case CapabilityStorageImageReadWithoutFormat:
    case CapabilityStorageImageWriteWithoutFormat: return "";
    case CapabilityFloat16:
    case CapabilityStorageBuffer16BitAccess:
    case CapabilityUniformAndStorageBuffer16BitAccess:
    case CapabilityStoragePushConstant16: return "f16";
    case CapabilityFloat64: return "f64";
    case CapabilityInt8:
    case CapabilityStorageBuffer8BitAccess:
    case CapabilityUniformAndStorageBuffer8BitAccess:
    case CapabilityStoragePushConstant8: return "i8";
    case CapabilityInt16: return "i16";
    case CapabilityInt64: return "i64";
    case CapabilityInt64Atomics: return "atomic_i64";
    case CapabilityAtomicFloat32AddEXT: return "atomic_f32";
    case CapabilityGroupNonUniform:
    case CapabilityGroupNonUniformVote:
    case CapabilityGroupNonUniformArithmetic:
    case CapabilityGroupNonUniformBallot:
    case CapabilityGroupNonUniformShuffle:
    case CapabilityGroupNonUniformShuffleRelative:
    case CapabilityGroupNonUniformQuad: return "subgroups";
    case CapabilityGroupNonUniformClustered: return "subgroups_clustered";
    case CapabilityDotProduct:
    case CapabilityDotProductInputAll:
    case CapabilityDotProductInput4x8Bit:
    case CapabilityDotProductInput4x8BitPacked: return "dot_product";
    case CapabilityPhysicalStorageBufferAddresses: return "buffer_address";
    case CapabilityVariablePointers:
    case CapabilityVariablePointersStorageBuffer: return "variable_pointers";
    case CapabilityVulkanMemoryModel:
    case CapabilityVulkanMemoryModelDeviceScope: return "memory_model";
    default: return std::nullopt;
    }
}

void check_capabilities(const Module& module, const Environment& environment) {
    for (const Instruction& each : module.instructions()) {
        if (each.op != spv::OpCapability) {
            continue;
        }
        const auto feature = feature_for(each.operands[0]);
        if (feature && (feature->empty() || environment.features.contains(*feature))) {
            continue;
        }
        throw module.error(concat("the SPIR-V has the capability ",
                                  capability_name(each.operands[0]),
                                  feature ? concat(" and so needs the feature '", *feature,
                                                   "', which ", environment.device, " lacks")
                                          : ", which kernlet does not offer"));
    }
}

Module validated(const Words& words, const std::string& file, bool scalar_layout,
                 std::string_view when = "") {
    if (const auto fault = first_fault(words, scalar_layout)) {
        throw CompileError(
            concat(file, ": the SPIR-V is not valid for Vulkan", when, ": ", *fault));
    }
    return {words, file};
}

std::vector<std::string> entry_names(const Module& module) {
    std::vector<std::string> names;
    for (auto& [name, function] : module.entries()) {
        names.push_back(std::move(name));
    }
    return names;
}

bool has_specialization(const Module& module) {
    return std::ranges::any_of(module.instructions(), [](const Instruction& each) {
        return each.op >= spv::OpSpecConstantTrue && each.op <= spv::OpSpecConstantOp;
    });
}

} // namespace

std::vector<std::string> entries(const Source& source) {
    const std::string file = name_of(source);
    return entry_names(validated(words_of(source.code, file), file, true));
}

Program load(const Source& source, const KernelOptions& options, const Environment& environment) {
    const std::string file = name_of(source);
    const bool vulkan = environment.target == Target::spirv;
    const bool scalar_layout = !vulkan || environment.features.contains("scalar_layout");
    Words words = words_of(source.code, file);
    Module module = validated(words, file, scalar_layout);
    if (vulkan && words[1] > environment.spirv_version) {
        throw module.error(concat("the SPIR-V is version 1.", (words[1] >> 8) & 0xFF, ", but ",
                                  environment.device, " reads up to 1.",
                                  (environment.spirv_version >> 8) & 0xFF));
    }
    const auto names = entry_names(module);
    const std::string entry = choose_entry(names, options.entry, file);
    check_capabilities(module, environment);

    const auto constants = set_constants(declared_constants(module), options, file);
    if (has_specialization(module)) {
        words = specialized(words, constants, file);
        module = validated(words, file, scalar_layout, " with these constants");
    }
    Reflection reflection =
        reflect(module, module.entries()[std::ranges::find(names, entry) - names.begin()].second);
    check_group(reflection.group_size, reflection.group_memory, environment, file);
    if (!vulkan && reflection.unusual_matrices) {
        throw module.error("only a Vulkan device can run this SPIR-V, as naga lacks row-major "
                           "matrices and those with padded columns");
    }
    return {.language = Language::spirv,
            .entry = entry,
            .bindings = std::move(reflection.bindings),
            .group_size = reflection.group_size,
            .code = {reinterpret_cast<const char*>(words.data()), words.size() * 4}};
}

} // namespace kernlet::shader::spirv
