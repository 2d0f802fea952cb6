#include "compiler/spirv/builder.hpp"
#include "compiler/spirv/passes/passes.hpp"

namespace kernlet::compiler::passes {

using namespace spirv;

void expand_remainders(Module& module) {
    rewrite(module, [&](Builder& code, Instruction& each) {
        if (each.op == spv::OpSRem || each.op == spv::OpSMod) {
            const auto of = [&](spv::Op op, Id a, Id b) {
                return code.value(op, each.type, {a, b});
            };
            const Id a = each[0], b = code.as(each.type, each[1]);
            Id rest = of(spv::OpISub, a, of(spv::OpIMul, of(spv::OpSDiv, a, b), b));
            if (each.op == spv::OpSMod) {
                // It takes the divisor's sign.
                const Id flags = module.shaped(module.bool_type(), each.type);
                const Id zero = module.zero(each.type);
                const Id differs =
                    code.value(spv::OpSLessThan, flags, {of(spv::OpBitwiseXor, rest, b), zero});
                const Id is_left = code.value(spv::OpINotEqual, flags, {rest, zero});
                const Id moves = code.value(spv::OpLogicalAnd, flags, {differs, is_left});
                rest =
                    of(spv::OpIAdd, rest, code.value(spv::OpSelect, each.type, {moves, b, zero}));
            }
            each = {spv::OpCopyObject, each.type, each.result, {rest}, each.line};
        }
        code.keep(std::move(each));
    });
}

} // namespace kernlet::compiler::passes
