#include "compiler/spirv/builder.hpp"
#include "compiler/spirv/passes/passes.hpp"

#include <spirv/unified1/GLSL.std.450.h>

namespace kernlet::compiler::passes {

using namespace spirv;

void widen_exponents(Module& module) {
    rewrite(module, [&](Builder& code, Instruction& each) {
        if (each.op == spv::OpExtInst && module.set_of(each) == "GLSL.std.450" &&
            each[1] == GLSLstd450Ldexp) {
            const Id type = module.type_of(each[3]);
            const std::uint32_t width = module.scalar_of(type)[0];
            if (width == 64) {
                constexpr std::int64_t past_any_range = 1 << 16;
                each.operands[3] = code.value(spv::OpExtInst, type,
                                              {each[0], literal(GLSLstd450SClamp), each[3],
                                               module.constant(type, -past_any_range),
                                               module.constant(type, past_any_range)});
            }
            if (width != 32) {
                const Id word = module.type(spv::OpTypeInt, {literal(32), literal(1)});
                each.operands[3] =
                    code.value(spv::OpSConvert, module.shaped(word, type), {each[3]});
            }
        }
        code.keep(std::move(each));
    });
}

} // namespace kernlet::compiler::passes
