#include "compiler/spirv/layout.hpp"
#include "compiler/spirv/passes/passes.hpp"
#include "core/round_up.hpp"

#include <algorithm>

namespace kernlet::compiler::passes {
namespace {

using namespace spirv;

struct Space {
    std::uint64_t size = 0, alignment = 1;

    std::uint64_t stride() const { return round_up(size, alignment); }
};

/// A pointer into plain group memory steps by this on NVIDIA's Vulkan driver.
Space in_std430(const Module& module, Layouts& layouts, Id type) {
    const Instruction& declared = module.definition(type);
    const std::uint64_t parts = layouts.of(type).parts;
    switch (declared.op) {
    case spv::OpTypeInt:
    case spv::OpTypeFloat: return {declared[0] / 8, declared[0] / 8};
    case spv::OpTypeVector: {
        const std::uint64_t part = in_std430(module, layouts, declared[0]).size;
        return {parts * part, round_up(parts, 2) * part};
    }
    case spv::OpTypeMatrix:
    case spv::OpTypeArray: {
        const Space part = in_std430(module, layouts, declared[0]);
        return {parts * part.stride(), part.alignment};
    }
    case spv::OpTypeStruct: {
        Space whole;
        for (const Id each : declared.operands) {
            const Space member = in_std430(module, layouts, each);
            whole = {round_up(whole.size, member.alignment) + member.size,
                     std::max(whole.alignment, member.alignment)};
        }
        return {whole.stride(), whole.alignment};
    }
    default: return {4, 4};
    }
}

} // namespace

void match_group_strides(Module& module, Target target) {
    if (!module.capabilities.contains(spv::CapabilityVariablePointers)) {
        return;
    }
    Layouts layouts(module);
    // For each type of element, the strides of its arrays in group memory that is no block.
    std::map<Id, std::set<std::uint64_t>> strides;
    std::set<Id> seen;
    const auto visit = [&](const auto& self, Id type) -> void {
        const Instruction& declared = module.definition(type);
        if (!seen.insert(type).second || module.decoration(type, spv::DecorationBlock)) {
            return;
        }
        if (declared.op == spv::OpTypeArray) {
            std::set<std::uint64_t>& found = strides[declared[0]];
            if (target == Target::spirv) {
                found.insert(in_std430(module, layouts, declared[0]).stride());
            }
            if (target != Target::spirv || module.decoration(type, spv::DecorationArrayStride) ||
                module.decoration(declared[0], spv::DecorationOffset, 0)) {
                found.insert(layouts.of(type).stride);
            }
            self(self, declared[0]);
        } else if (declared.op == spv::OpTypeStruct) {
            for (const Id member : declared.operands) {
                self(self, member);
            }
        }
    };
    for (const Instruction& each : module.globals) {
        if (each.op == spv::OpVariable && each[0] == spv::StorageClassWorkgroup) {
            visit(visit, module.pointee_of(each.result));
        }
    }
    for (const auto& [id, function] : module.functions) {
        for (const Instruction& each : function.code) {
            if ((each.op != spv::OpPtrAccessChain && each.op != spv::OpPtrDiff) ||
                module.storage_of(each[0]) != spv::StorageClassWorkgroup) {
                continue;
            }
            const std::set<std::uint64_t>& found = strides[module.pointee_of(each[0])];
            if (found.size() > 1) {
                throw module.error("a pointer steps through group memory that is no block, and "
                                   "cannot follow the strides of its arrays. Leave out their "
                                   "ArrayStride, and their members' Offset");
            }
            if (!found.empty()) {
                module.decorate(module.type_of(each[0]), spv::DecorationArrayStride,
                                {literal(*found.begin())});
            }
        }
    }
}

} // namespace kernlet::compiler::passes
