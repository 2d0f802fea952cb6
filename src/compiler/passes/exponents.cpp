#include "compiler/passes/passes.hpp"
#include "compiler/spirv/builder.hpp"

#include <spirv/unified1/GLSL.std.450.h>

namespace kernlet::shader::passes {

using namespace spirv;

void widen_exponents(Module& module) {
    rewrite(module, [&](Builder& code, Instruction& each) {
        if (each.op == spv::OpExtInst && module.set_of(each) == "GLSL.std.450" &&
            each[1] == GLSLstd450Ldexp) {
            const Instruction& type = module.definition(module.type_of(each[3]));
            const bool is_vector = type.op == spv::OpTypeVector;
            const Id scalar = is_vector ? type[0] : type.result;
            const auto bound = [&](std::int64_t value) {
                const Id one = module.constant(scalar, value);
                return is_vector ? module.find_or_declare(spv::OpConstantComposite, type.result,
                                                          Operands(type[1], one))
                                 : one;
            };
            const std::uint32_t width = module.definition(scalar)[0];
            if (width == 64) {
                constexpr std::int64_t past_any_range = 1 << 16;
                each.operands[3] = code.value(spv::OpExtInst, type.result,
                                              {each[0], literal(GLSLstd450SClamp), each[3],
                                               bound(-past_any_range), bound(past_any_range)});
            }
            if (width != 32) {
                const Id word = module.type(spv::OpTypeInt, {literal(32), literal(1)});
                each.operands[3] =
                    code.value(spv::OpSConvert,
                               is_vector ? module.vector_type(word, type[1]) : word, {each[3]});
            }
        }
        code.keep(std::move(each));
    });
}

} // namespace kernlet::shader::passes
