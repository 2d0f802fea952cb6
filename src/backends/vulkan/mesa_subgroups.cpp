#include "backends/vulkan/mesa_subgroups.hpp"

#include "compiler/spirv/builder.hpp"

namespace kernlet::backend::vulkan {

using namespace compiler::spirv;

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
