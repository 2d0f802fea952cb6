#include "backends/vulkan/moltenvk_subgroups.hpp"

#include "compiler/spirv/builder.hpp"

namespace kernlet::backend::vulkan::moltenvk {
namespace {

using namespace compiler::spirv;

bool is_wide(const Module& module, Id value) {
    const Instruction& scalar = module.scalar_of(module.type_of(value));
    return scalar.op == spv::OpTypeInt && scalar[0] == 64;
}

bool needs_fold(const Module& module, const Instruction& each) {
    if (each.op < spv::OpGroupNonUniformIAdd || each.op > spv::OpGroupNonUniformLogicalXor) {
        return false;
    }
    const bool scans =
        each[1] == spv::GroupOperationInclusiveScan || each[1] == spv::GroupOperationExclusiveScan;
    return is_wide(module, each[2]) || (scans && each.op > spv::OpGroupNonUniformFMul);
}

bool needs_halves(const Module& module, const Instruction& each) {
    const spv::Op op = each.op;
    return ((op >= spv::OpGroupNonUniformAllEqual && op <= spv::OpGroupNonUniformBroadcastFirst) ||
            (op >= spv::OpGroupNonUniformShuffle && op <= spv::OpGroupNonUniformShuffleDown) ||
            op == spv::OpGroupNonUniformQuadBroadcast || op == spv::OpGroupNonUniformQuadSwap) &&
           is_wide(module, each[1]);
}

struct Combiner {
    spv::Op op;
    std::uint64_t identity;
    /// Whether `op` only tells if a new value replaces the total.
    bool compares = false;
};

Combiner combiner_of(spv::Op op, const Instruction& scalar) {
    const std::uint64_t ones = ~std::uint64_t{0};
    const std::uint64_t sign = scalar.op == spv::OpTypeBool ? 0 : 1ULL << (scalar[0] - 1);
    const std::uint64_t infinity = sign == 0x8000 ? 0x7c00 : 0x7f800000;
    switch (op) {
    case spv::OpGroupNonUniformIAdd: return {spv::OpIAdd, 0};
    case spv::OpGroupNonUniformIMul: return {spv::OpIMul, 1};
    case spv::OpGroupNonUniformSMin: return {spv::OpSLessThan, sign - 1, true};
    case spv::OpGroupNonUniformUMin: return {spv::OpULessThan, ones, true};
    case spv::OpGroupNonUniformFMin: return {spv::OpFOrdLessThan, infinity, true};
    case spv::OpGroupNonUniformSMax: return {spv::OpSGreaterThan, sign, true};
    case spv::OpGroupNonUniformUMax: return {spv::OpUGreaterThan, 0, true};
    case spv::OpGroupNonUniformFMax: return {spv::OpFOrdGreaterThan, sign | infinity, true};
    case spv::OpGroupNonUniformBitwiseAnd: return {spv::OpBitwiseAnd, ones};
    case spv::OpGroupNonUniformBitwiseOr: return {spv::OpBitwiseOr, 0};
    case spv::OpGroupNonUniformBitwiseXor: return {spv::OpBitwiseXor, 0};
    case spv::OpGroupNonUniformLogicalAnd: return {spv::OpLogicalAnd, 1};
    case spv::OpGroupNonUniformLogicalOr: return {spv::OpLogicalOr, 0};
    default: return {spv::OpLogicalNotEqual, 0};
    }
}

/// Whether the lane `other` has a part in what `each` gives the lane `own`, or 0 if all have.
Id takes_part(Builder& code, const Instruction& each, Id other, Id own) {
    switch (each[1]) {
    case spv::GroupOperationInclusiveScan: return code.test(spv::OpULessThanEqual, {other, own});
    case spv::GroupOperationExclusiveScan: return code.test(spv::OpULessThan, {other, own});
    case spv::GroupOperationClusteredReduce:
        return code.test(spv::OpULessThan, {code.uint(spv::OpBitwiseXor, {other, own}),
                                            code.module.constant(code.module.integer(each[3]))});
    default: return 0;
    }
}

/// Each thread reads every lane in turn. A tree would be shorter, but an inactive lane breaks it.
Id fold_lanes(Builder& code, const Instruction& each, std::uint32_t lanes) {
    Module& module = code.module;
    module.require(spv::CapabilityGroupNonUniformBallot);
    module.require(spv::CapabilityGroupNonUniformShuffle);
    const Id scope = each[0], type = each.type, tests = module.shaped(module.bool_type(), type);
    const auto [op, identity, compares] = combiner_of(each.op, module.scalar_of(type));
    const Id own = code.load_builtin(spv::BuiltInSubgroupLocalInvocationId, module.uint_type());
    const Id active =
        code.value(spv::OpGroupNonUniformBallot, module.vector_type(module.uint_type(), 4),
                   {scope, module.constant(module.bool_type(), 1)});
    Id total = module.constant(type, identity);
    for (std::uint32_t i = 0; i < lanes; ++i) {
        const Id lane = module.constant(i);
        const Id value = code.value(spv::OpGroupNonUniformShuffle, type, {scope, each[2], lane});
        Id next = code.value(op, compares ? tests : type, {value, total});
        if (compares) {
            next = code.value(spv::OpSelect, type, {next, value, total});
        }
        const Id votes = code.uint(spv::OpCompositeExtract, {active, literal(i / 32)});
        const Id vote = code.uint(spv::OpBitwiseAnd, {votes, module.constant(1U << i % 32)});
        const Id is_active = code.test(spv::OpINotEqual, {vote, module.constant(0)});
        Id counts = code.both(is_active, takes_part(code, each, lane, own));
        if (tests != module.bool_type()) {
            counts = code.value(spv::OpCompositeConstruct, tests,
                                Operands(module.operands_to_construct(tests), counts));
        }
        total = code.value(spv::OpSelect, type, {counts, next, total});
    }
    return total;
}

Id by_halves(Builder& code, const Instruction& each) {
    Module& module = code.module;
    const Id type = module.type_of(each[1]), half = module.shaped(module.uint_type(), type);
    const Id wide = module.shaped(module.type(spv::OpTypeInt, {literal(64), literal(0)}), type);
    const Id bits = code.as(wide, each[1]), shift = module.constant(wide, 32);
    const bool votes = each.op == spv::OpGroupNonUniformAllEqual;
    const auto on = [&](Id part) {
        Operands operands = each.operands;
        operands[1] = code.value(spv::OpUConvert, half, {part});
        const Id result = code.value(each.op, votes ? each.type : half, std::move(operands));
        return votes ? result : code.value(spv::OpUConvert, wide, {result});
    };
    const Id low = on(bits), high = on(code.value(spv::OpShiftRightLogical, wide, {bits, shift}));
    if (votes) {
        return code.both(low, high);
    }
    const Id raised = code.value(spv::OpShiftLeftLogical, wide, {high, shift});
    return code.as(type, code.value(spv::OpBitwiseOr, wide, {low, raised}));
}

} // namespace

void expand_subgroup_operations(Module& module, std::uint32_t lanes) {
    const auto replace = [&](auto needs, auto make) {
        rewrite(module, [&](Builder& code, Instruction& each) {
            if (needs(module, each)) {
                each = {spv::OpCopyObject, each.type, each.result, {make(code, each)}, each.line};
            }
            code.keep(std::move(each));
        });
    };
    replace(needs_fold,
            [&](Builder& code, const Instruction& each) { return fold_lanes(code, each, lanes); });
    // Second, since a fold shuffles.
    replace(needs_halves, by_halves);
}

} // namespace kernlet::backend::vulkan::moltenvk
