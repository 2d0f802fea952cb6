#include "backends/vulkan/shader_needs.hpp"

#include <kernlet/error.hpp>

#include <fmt/format.h>

namespace kernlet::backend::vulkan {

namespace {

using namespace compiler::spirv;

class Needs {
  public:
    Needs(const Module& module, const Capabilities& has) : module_(module), has_(has) {}

    void check_capabilities() const {
        const auto check = [&](spv::Capability capability, VkBool32 present, const char* feature,
                               const char* use, const char* advice = "") {
            require(present || !module_.capabilities.contains(capability), feature, use, advice);
        };
        const char* const pack = ". Pack them into 32-bit words";
        const char* const format = ". Declare its format";
        const VkPhysicalDeviceFeatures& core = has_.core.features;
        check(spv::CapabilityStorageBuffer16BitAccess, has_.v11.storageBuffer16BitAccess,
              "storageBuffer16BitAccess", "16-bit numbers in a storage buffer", pack);
        check(spv::CapabilityUniformAndStorageBuffer16BitAccess,
              has_.v11.uniformAndStorageBuffer16BitAccess, "uniformAndStorageBuffer16BitAccess",
              "16-bit numbers in a uniform buffer", pack);
        check(spv::CapabilityStoragePushConstant16, has_.v11.storagePushConstant16,
              "storagePushConstant16", "16-bit numbers in push constants", pack);
        check(spv::CapabilityStorageBuffer8BitAccess, has_.v12.storageBuffer8BitAccess,
              "storageBuffer8BitAccess", "8-bit numbers in a storage buffer", pack);
        check(spv::CapabilityUniformAndStorageBuffer8BitAccess,
              has_.v12.uniformAndStorageBuffer8BitAccess, "uniformAndStorageBuffer8BitAccess",
              "8-bit numbers in a uniform buffer", pack);
        check(spv::CapabilityStoragePushConstant8, has_.v12.storagePushConstant8,
              "storagePushConstant8", "8-bit numbers in push constants", pack);
        check(spv::CapabilityGroupNonUniformQuad,
              has_.properties11.subgroupSupportedOperations & VK_SUBGROUP_FEATURE_QUAD_BIT,
              "VK_SUBGROUP_FEATURE_QUAD_BIT", "a quad operation", ". Use a shuffle");
        check(spv::CapabilityImageGatherExtended, core.shaderImageGatherExtended,
              "shaderImageGatherExtended", "a gather of texels with offsets");
        check(spv::CapabilityStorageImageReadWithoutFormat,
              core.shaderStorageImageReadWithoutFormat, "shaderStorageImageReadWithoutFormat",
              "a read of a storage image of any format", format);
        check(spv::CapabilityStorageImageWriteWithoutFormat,
              core.shaderStorageImageWriteWithoutFormat, "shaderStorageImageWriteWithoutFormat",
              "a write to a storage image of any format", format);
    }

    void check_mode(const Instruction& mode) const {
        const VkPhysicalDeviceVulkan12Properties& floats = has_.properties12;
        // The features "float_controls" and "subnormals" stand for the narrower floats.
        const auto check_double = [&](VkBool32 present, const char* feature) {
            require(present || mode[2] != 64, feature, "a mode for 64-bit floats");
        };
        switch (mode[1]) {
        case spv::ExecutionModeSubgroupUniformControlFlowKHR:
            return require(has_.uniform_control_flow.shaderSubgroupUniformControlFlow,
                           "shaderSubgroupUniformControlFlow", "subgroup_uniform_control_flow");
        case spv::ExecutionModeMaximallyReconvergesKHR:
            return require(has_.reconvergence.shaderMaximalReconvergence,
                           "shaderMaximalReconvergence", "maximally_reconverges");
        case spv::ExecutionModeDenormPreserve:
            return check_double(floats.shaderDenormPreserveFloat64, "shaderDenormPreserveFloat64");
        case spv::ExecutionModeRoundingModeRTE:
            return check_double(floats.shaderRoundingModeRTEFloat64,
                                "shaderRoundingModeRTEFloat64");
        case spv::ExecutionModeSignedZeroInfNanPreserve:
            return check_double(floats.shaderSignedZeroInfNanPreserveFloat64,
                                "shaderSignedZeroInfNanPreserveFloat64");
        default: break;
        }
    }

    void check_instruction(const Instruction& each) const {
        if (each.op == spv::OpReadClockKHR && module_.integer(each[0]) == spv::ScopeDevice) {
            require(has_.clock.shaderDeviceClock, "shaderDeviceClock",
                    "a read of the device's clock");
        } else if (is_atomic(each.op) &&
                   module_.definition(module_.pointee_of(each[0])).op == spv::OpTypeFloat) {
            check_float_atomic(each);
        } else if (each.op == spv::OpExtInst && module_.set_of(each).starts_with("SPV_")) {
            throw module_.error(
                fmt::format("the shader uses the extension {}, which kernlet does not offer",
                            module_.set_of(each)));
        }
    }

  private:
    void require(VkBool32 present, std::string_view feature, std::string_view use,
                 std::string_view advice = "") const {
        if (!present) {
            throw module_.error(
                fmt::format("the shader has {} and so needs Vulkan's {}, which this driver lacks{}",
                            use, feature, advice));
        }
    }

    /// Vulkan has a feature for each kind of memory, width and kind of operation.
    void check_float_atomic(const Instruction& each) const {
        const auto& a = has_.atomic_float;
        const auto& b = has_.atomic_float2;
        const VkBool32 present[3][3][3] = {
            {{b.shaderBufferFloat16Atomics, b.shaderBufferFloat16AtomicAdd,
              b.shaderBufferFloat16AtomicMinMax},
             {a.shaderBufferFloat32Atomics, a.shaderBufferFloat32AtomicAdd,
              b.shaderBufferFloat32AtomicMinMax},
             {a.shaderBufferFloat64Atomics, a.shaderBufferFloat64AtomicAdd,
              b.shaderBufferFloat64AtomicMinMax}},
            {{b.shaderSharedFloat16Atomics, b.shaderSharedFloat16AtomicAdd,
              b.shaderSharedFloat16AtomicMinMax},
             {a.shaderSharedFloat32Atomics, a.shaderSharedFloat32AtomicAdd,
              b.shaderSharedFloat32AtomicMinMax},
             {a.shaderSharedFloat64Atomics, a.shaderSharedFloat64AtomicAdd,
              b.shaderSharedFloat64AtomicMinMax}},
            {{},
             {a.shaderImageFloat32Atomics, a.shaderImageFloat32AtomicAdd,
              b.shaderImageFloat32AtomicMinMax}}};
        constexpr const char* memories[] = {"Buffer", "Shared", "Image"};
        constexpr const char* places[] = {"a buffer", "group memory", "a texture"};
        constexpr const char* operations[] = {"Atomics", "AtomicAdd", "AtomicMinMax"};
        const auto storage = module_.storage_of(each[0]);
        const int memory = storage == spv::StorageClassWorkgroup ? 1
                           : storage == spv::StorageClassImage   ? 2
                                                                 : 0;
        const int operation = each.op == spv::OpAtomicFAddEXT ? 1
                              : each.op > spv::OpAtomicXor    ? 2
                                                              : 0;
        const std::uint32_t width = module_.definition(module_.pointee_of(each[0]))[0];
        require(present[memory][width / 32][operation],
                fmt::format("shader{}Float{}{}", memories[memory], width, operations[operation]),
                fmt::format("an atomic operation on a {}-bit float in {}", width, places[memory]));
    }

    const Module& module_;
    const Capabilities& has_;
};

} // namespace

void require_features(const Module& module, const Capabilities& has) {
    const Needs needs(module, has);
    needs.check_capabilities();
    for (const Instruction& mode : module.execution_modes) {
        needs.check_mode(mode);
    }
    for (const auto& [id, function] : module.functions) {
        for (const Instruction& each : function.code) {
            needs.check_instruction(each);
        }
    }
}

void refuse_atomics_through_pointers(const Module& module) {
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

} // namespace kernlet::backend::vulkan
