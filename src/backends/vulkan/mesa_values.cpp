#include "backends/vulkan/mesa_values.hpp"

#include "compiler/spirv/builder.hpp"

#include <bit>
#include <spirv/unified1/GLSL.std.450.h>

namespace kernlet::backend::vulkan {
namespace {

using namespace compiler::spirv;

/// Arithmetic on one type of doubles, a scalar or a vector.
class Doubles {
  public:
    Doubles(Builder& code, Id type)
        : code_(code), module_(code.module), type_(type),
          library_(
              module_.find_or_declare(spv::OpExtInstImport, 0, text_operands("GLSL.std.450"))) {}

    Id of(spv::Op op, Id a, Id b) { return code_.value(op, type_, {a, b}); }

    Id truncated(Id x) { return with_sign_of(x, call(GLSLstd450Floor, call(GLSLstd450FAbs, x))); }

    Id rounded_to_even(Id x) {
        const Id size = call(GLSLstd450FAbs, x), below = call(GLSLstd450Floor, size);
        const Id rest = of(spv::OpFSub, size, below), half = number(0.5);
        const Id parity =
            of(spv::OpFMul, call(GLSLstd450Fract, of(spv::OpFMul, below, half)), number(2));
        const Id step = choose(spv::OpFOrdGreaterThan, rest, half, number(1),
                               choose(spv::OpFOrdEqual, rest, half, parity, number(0)));
        return with_sign_of(x, of(spv::OpFAdd, below, step));
    }

  private:
    Id call(GLSLstd450 function, Id x) {
        return code_.value(spv::OpExtInst, type_, {library_, literal(function), x});
    }
    Id number(double value) { return module_.constant(type_, std::bit_cast<std::uint64_t>(value)); }
    Id choose(spv::Op test, Id a, Id b, Id if_true, Id if_false) {
        const Id flags = module_.shaped(module_.bool_type(), type_);
        return code_.value(spv::OpSelect, type_,
                           {code_.value(test, flags, {a, b}), if_true, if_false});
    }
    /// Zero and NaN stay as they are.
    Id with_sign_of(Id x, Id size) {
        return choose(spv::OpFOrdLessThan, x, number(0), code_.value(spv::OpFNegate, type_, {size}),
                      choose(spv::OpFOrdGreaterThan, x, number(0), size, x));
    }

    Builder& code_;
    Module& module_;
    Id type_, library_;
};

bool has_doubles(const Module& module, Id type) {
    const Instruction& scalar = module.scalar_of(type);
    return scalar.op == spv::OpTypeFloat && scalar[0] == 64;
}

} // namespace

void round_doubles_by_floor(Module& module) {
    rewrite(module, [&](Builder& code, Instruction& each) {
        const bool rounds = each.op == spv::OpExtInst && module.set_of(each) == "GLSL.std.450" &&
                            each[1] >= GLSLstd450Round && each[1] <= GLSLstd450Trunc;
        if ((rounds || each.op == spv::OpFRem) && has_doubles(module, each.type)) {
            Doubles doubles(code, each.type);
            Id result = 0;
            if (rounds) {
                result = each[1] == GLSLstd450Trunc ? doubles.truncated(each[2])
                                                    : doubles.rounded_to_even(each[2]);
            } else {
                const Id times = doubles.truncated(doubles.of(spv::OpFDiv, each[0], each[1]));
                result = doubles.of(spv::OpFSub, each[0], doubles.of(spv::OpFMul, times, each[1]));
            }
            each = {spv::OpCopyObject, each.type, each.result, {result}, each.line};
        }
        code.keep(std::move(each));
    });
}

void refuse_steps_from_kept_pointers(const Module& module) {
    for (const auto& [id, function] : module.functions) {
        std::set<Id> kept;
        for (const Instruction& each : function.code) {
            if (each.op == spv::OpPhi || each.op == spv::OpLoad) {
                kept.insert(each.result);
            } else if (each.op == spv::OpPtrAccessChain && kept.contains(each[0])) {
                throw module.error("the shader steps from a variable pointer, whose stride Mesa's "
                                   "software driver forgets. Use the device \"cpu\"");
            }
        }
    }
}

} // namespace kernlet::backend::vulkan
