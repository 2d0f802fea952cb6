#include "backends/vulkan/mesa_subgroups.hpp"

#include "backends/vulkan/private_builtins.hpp"

namespace kernlet::backend::vulkan {

using namespace shader::spirv;

void wrap_shuffles(Module& module, std::uint32_t lanes) {
    rewrite(module, [&](Builder& code, Instruction& each) {
        if (each.op >= spv::OpGroupNonUniformShuffle &&
            each.op <= spv::OpGroupNonUniformShuffleDown) {
            const bool converts = module.definition(module.type_of(each[2]))[0] != 32;
            Id source = converts ? code.uint(spv::OpUConvert, {each[2]}) : each[2];
            if (each.op != spv::OpGroupNonUniformShuffle) {
                const spv::Op step = each.op == spv::OpGroupNonUniformShuffleXor ? spv::OpBitwiseXor
                                     : each.op == spv::OpGroupNonUniformShuffleUp ? spv::OpISub
                                                                                  : spv::OpIAdd;
                const Id lane =
                    code.load_builtin(spv::BuiltInSubgroupLocalInvocationId, module.uint_type());
                source = code.uint(step, {lane, source});
            }
            each.op = spv::OpGroupNonUniformShuffle;
            each.operands[2] = code.uint(spv::OpBitwiseAnd, {source, module.constant(lanes - 1)});
            module.require(spv::CapabilityGroupNonUniformShuffle);
        }
        code.keep(std::move(each));
    });
}

void join_rows(Module& module, const Extent& group_size) {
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
}

void set_subgroup_count(Module& module, std::uint32_t count) {
    rewrite(module, [&](Builder& code, Instruction& each) {
        if (each.op == spv::OpLoad &&
            module.decoration(each[0], spv::DecorationBuiltIn) == spv::BuiltInNumSubgroups) {
            each.op = spv::OpCopyObject;
            each.operands = {module.constant(each.type, count)};
        }
        code.keep(std::move(each));
    });
}

} // namespace kernlet::backend::vulkan
