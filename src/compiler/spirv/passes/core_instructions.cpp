#include "compiler/spirv/builder.hpp"
#include "compiler/spirv/passes/passes.hpp"

#include <algorithm>
#include <utility>

namespace kernlet::compiler::passes {
namespace {

using namespace spirv;

/// Makes `each` the operation `op` on a subgroup, which SPIR-V 1.3 has.
void become_subgroup_operation(Module& module, Instruction& each, spv::Op op,
                               spv::Capability capability) {
    each.op = op;
    each.operands.insert(each.operands.begin(), module.constant(spv::ScopeSubgroup));
    module.require(capability);
    module.version = std::max(module.version, 0x10300U);
}

Id own_lane(Builder& code) {
    return code.load_builtin(spv::BuiltInSubgroupLocalInvocationId, code.module.uint_type());
}

void rotate_by_shuffling(Builder& code, Instruction& each) {
    Module& module = code.module;
    const Id size = each.operands.size() > 3
                        ? module.constant(module.integer(each[3]))
                        : code.load_builtin(spv::BuiltInSubgroupSize, module.uint_type());
    const bool converts = module.definition(module.type_of(each[2]))[0] != 32;
    const Id distance = converts ? code.uint(spv::OpUConvert, {each[2]}) : each[2],
             lane = own_lane(code);
    const Id within = code.uint(spv::OpISub, {size, module.constant(1)});
    const Id changed =
        code.uint(spv::OpBitwiseXor, {lane, code.uint(spv::OpIAdd, {lane, distance})});
    each.operands = {each[1], code.uint(spv::OpBitwiseXor,
                                        {lane, code.uint(spv::OpBitwiseAnd, {changed, within})})};
    become_subgroup_operation(module, each, spv::OpGroupNonUniformShuffle,
                              spv::CapabilityGroupNonUniformShuffle);
}

void replace_extended(Builder& code, Instruction& each) {
    using namespace spv;
    Module& module = code.module;
    const auto become = [&](Op op, Capability capability) {
        become_subgroup_operation(module, each, op, capability);
    };
    switch (each.op) {
    case OpAssumeTrueKHR: return;
    case OpExpectKHR: each = {OpCopyObject, each.type, each.result, {each[0]}, each.line}; break;
    case OpCompositeConstructReplicateEXT:
        each.op = OpCompositeConstruct;
        each.operands.assign(module.operands_to_construct(each.type), each[0]);
        break;
    case OpSubgroupAllKHR: become(OpGroupNonUniformAll, CapabilityGroupNonUniformVote); break;
    case OpSubgroupAnyKHR: become(OpGroupNonUniformAny, CapabilityGroupNonUniformVote); break;
    case OpSubgroupAllEqualKHR:
        become(OpGroupNonUniformAllEqual, CapabilityGroupNonUniformVote);
        break;
    case OpSubgroupBallotKHR:
        become(OpGroupNonUniformBallot, CapabilityGroupNonUniformBallot);
        break;
    case OpSubgroupFirstInvocationKHR:
        become(OpGroupNonUniformBroadcastFirst, CapabilityGroupNonUniformBallot);
        break;
    case OpSubgroupReadInvocationKHR:
        become(OpGroupNonUniformShuffle, CapabilityGroupNonUniformShuffle);
        break;
    case OpGroupNonUniformRotateKHR: rotate_by_shuffling(code, each); break;
    case OpGroupNonUniformQuadAllKHR:
    case OpGroupNonUniformQuadAnyKHR:
        each.operands = {literal(GroupOperationClusteredReduce), each[0], module.constant(4)};
        become(each.op == OpGroupNonUniformQuadAllKHR ? OpGroupNonUniformLogicalAnd
                                                      : OpGroupNonUniformLogicalOr,
               CapabilityGroupNonUniformClustered);
        break;
    default: break;
    }
    code.keep(std::move(each));
}

/// Each cluster in turn takes a branch, and makes the reduction there.
void reduce_each_cluster(Builder& code, Instruction& each, std::uint32_t lanes) {
    Module& module = code.module;
    const std::uint64_t size = std::max<std::uint64_t>(module.integer(each[3]), 1);
    const Id cluster = code.uint(spv::OpUDiv, {own_lane(code), module.constant(size)});
    const Instruction& type = module.definition(each.type);
    Id result = each[2];
    for (std::uint32_t i = 0; size > 1 && i * size < lanes; ++i) {
        Id own = code.test(spv::OpIEqual, {cluster, module.constant(i)});
        const Id total =
            code.value(each.op, each.type, {each[0], literal(spv::GroupOperationReduce), each[2]});
        code.function.code.back().guard = own;
        if (type.op == spv::OpTypeVector) {
            own =
                code.value(spv::OpCompositeConstruct,
                           module.vector_type(module.bool_type(), type[1]), Operands(type[1], own));
        }
        result = code.value(spv::OpSelect, each.type, {own, total, result});
    }
    each = {spv::OpCopyObject, each.type, each.result, {result}, each.line};
}

} // namespace

void use_core_instructions(Module& module) {
    bool any = false;
    for (const auto& [capability, extension] :
         std::initializer_list<std::pair<spv::Capability, const char*>>{
             {spv::CapabilityExpectAssumeKHR, "SPV_KHR_expect_assume"},
             {spv::CapabilityReplicatedCompositesEXT, "SPV_EXT_replicated_composites"},
             {spv::CapabilitySubgroupVoteKHR, "SPV_KHR_subgroup_vote"},
             {spv::CapabilityGroupNonUniformRotateKHR, "SPV_KHR_subgroup_rotate"},
             {spv::CapabilityQuadControlKHR, "SPV_KHR_quad_control"},
             {spv::CapabilitySubgroupBallotKHR, "SPV_KHR_shader_ballot"}}) {
        module.extensions.erase(extension);
        if (module.capabilities.erase(capability) == 0) {
            continue;
        }
        any = true;
        if (capability == spv::CapabilitySubgroupBallotKHR) {
            // It also stood for the built-in values of a subgroup.
            module.require(spv::CapabilityGroupNonUniformBallot);
            module.version = std::max(module.version, 0x10300U);
        }
    }
    if (any) {
        rewrite(module, replace_extended);
    }
}

void split_clusters(Module& module, std::uint32_t lanes) {
    if (module.capabilities.erase(spv::CapabilityGroupNonUniformClustered) == 0) {
        return;
    }
    module.require(spv::CapabilityGroupNonUniformArithmetic);
    rewrite(module, [&](Builder& code, Instruction& each) {
        if (each.op >= spv::OpGroupNonUniformIAdd && each.op <= spv::OpGroupNonUniformLogicalXor &&
            each[1] == spv::GroupOperationClusteredReduce) {
            reduce_each_cluster(code, each, lanes);
        }
        code.keep(std::move(each));
    });
}

} // namespace kernlet::compiler::passes
