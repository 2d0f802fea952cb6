#include "compiler/spirv/passes/hiding.hpp"

#include "compiler/spirv/passes/passes.hpp"

#include <algorithm>

namespace kernlet::compiler::passes {

using namespace spirv;

/// A fourth power is 0 or 1 modulo 16.
Id hidden_zero(Builder& code, Id type) {
    Module& module = code.module;
    const Id group =
        code.load_builtin(spv::BuiltInWorkgroupId, module.vector_type(module.uint_type(), 3));
    const Id any = code.uint(spv::OpCompositeExtract, {group, literal(0)});
    const Id square = code.uint(spv::OpIMul, {any, any});
    Id zero = code.uint(spv::OpBitwiseAnd,
                        {code.uint(spv::OpIMul, {square, square}), module.constant(12)});
    const Id scalar = module.scalar_of(type).result;
    zero = module.definition(scalar)[0] == 32 ? code.as(scalar, zero)
                                              : code.value(spv::OpSConvert, scalar, {zero});
    return scalar == type ? zero
                          : code.value(spv::OpCompositeConstruct, type,
                                       Operands(module.definition(type)[1], zero));
}

void hide_wide_sums(Module& module) {
    const auto is_wide = [&](const Instruction& each) {
        return module.definition(each.type).op != spv::OpTypeCooperativeMatrixKHR &&
               module.scalar_of(each.type)[0] == 64;
    };
    const auto divides = [&](const Instruction& each) {
        return each.op >= spv::OpUDiv && each.op <= spv::OpSMod && each.op != spv::OpFDiv &&
               is_wide(each);
    };
    if (std::ranges::none_of(module.functions, [&](const auto& each) {
            return std::ranges::any_of(each.second.code, divides);
        })) {
        return;
    }
    rewrite(module, [&](Builder& code, Instruction& each) {
        if (each.op == spv::OpIAdd && is_wide(each)) {
            const Id zero = hidden_zero(code, each.type);
            const Id second = code.value(spv::OpBitwiseXor, each.type, {each[1], zero});
            each.operands = {code.value(spv::OpIAdd, each.type, {each[0], second}), zero};
            each.op = spv::OpBitwiseXor;
        }
        code.keep(std::move(each));
    });
}

} // namespace kernlet::compiler::passes
