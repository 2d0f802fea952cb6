#include "compiler/spirv/builder.hpp"
#include "compiler/spirv/passes/passes.hpp"

#include <algorithm>
#include <utility>

namespace kernlet::compiler::passes {
namespace {

using namespace spirv;

bool is_bfloat16(const Instruction& type) {
    return type.op == spv::OpTypeFloat && type.operands.size() > 1;
}

/// Conversions and dot products are all that SPIR-V can compute with bfloat16. They go through
/// float32 here, and treat a bfloat16 as the integer that it is about to become.
class ThroughFloats {
  public:
    ThroughFloats(Builder& code) : code_(code), module_(code.module) {}

    void replace(Instruction& each) {
        const bool converts = (each.op >= spv::OpConvertFToU && each.op <= spv::OpConvertUToF) ||
                              each.op == spv::OpFConvert;
        if (!converts && each.op != spv::OpDot) {
            return;
        }
        for (Operand& operand : each.operands) {
            operand = holds_bfloat16(module_.type_of(operand)) ? widen(operand) : Id{operand};
        }
        const bool narrows = holds_bfloat16(each.type);
        const Id computed = narrows ? module_.shaped(single(), each.type) : each.type;
        if (each.op == spv::OpFConvert && module_.type_of(each[0]) == computed) {
            each.op = spv::OpCopyObject;
        }
        if (narrows) {
            module_.remove_decorations(each.result);
            each.operands = {round(code_.value(each.op, computed, each.operands))};
            each.op = spv::OpUConvert;
        }
    }

  private:
    Id single() const { return module_.type(spv::OpTypeFloat, {literal(32)}); }

    bool holds_bfloat16(Id type) const { return is_bfloat16(module_.scalar_of(type)); }

    Id widen(Id value) const {
        const Id words = module_.shaped(module_.uint_type(), module_.type_of(value));
        const Id bits = code_.value(spv::OpUConvert, words, {value});
        return code_.as(
            module_.shaped(single(), words),
            code_.value(spv::OpShiftLeftLogical, words, {bits, module_.constant(words, 16)}));
    }

    /// To the nearest, with ties to even, in the lower half of a word.
    Id round(Id value) const {
        const Id words = module_.shaped(module_.uint_type(), module_.type_of(value)),
                 bits = code_.as(words, value);
        const auto with = [&](spv::Op op, Id a, std::uint32_t b) {
            return code_.value(op, words, {a, module_.constant(words, b)});
        };
        const Id odd = with(spv::OpBitwiseAnd, with(spv::OpShiftRightLogical, bits, 16), 1);
        const Id sum = code_.value(spv::OpIAdd, words, {with(spv::OpIAdd, bits, 0x7fff), odd});
        const Id is_nan = code_.value(
            spv::OpUGreaterThan, module_.shaped(module_.bool_type(), words),
            {with(spv::OpBitwiseAnd, bits, 0x7fffffff), module_.constant(words, 0x7f800000)});
        return code_.value(
            spv::OpSelect, words,
            {is_nan, module_.constant(words, 0x7fc0), with(spv::OpShiftRightLogical, sum, 16)});
    }

    Builder& code_;
    Module& module_;
};

/// SPIR-V forbids a second declaration of a number, a vector or a signature, so those are merged.
void retype_as_integers(Module& module) {
    std::unordered_map<Id, Id> merged;
    const auto rename = [&](Instruction& each) {
        if (const auto found = merged.find(each.type); found != merged.end()) {
            module.set_type(each.result, each.type = found->second);
        }
        for (Operand& operand : each.operands) {
            if (operand.is_id && merged.contains(operand)) {
                operand = merged[operand];
            }
        }
    };
    auto globals = std::exchange(module.globals, {});
    module.index_globals();
    for (Instruction& each : globals) {
        rename(each);
        if (is_bfloat16(each)) {
            merged[each.result] = module.type(spv::OpTypeInt, {literal(16), literal(0)});
        } else if (each.op == spv::OpTypeInt || each.op == spv::OpTypeVector ||
                   each.op == spv::OpTypeFunction) {
            merged[each.result] = module.type(each.op, each.operands);
        } else {
            module.append(std::move(each));
        }
    }
    for (auto& [id, function] : module.functions) {
        rename(function.head);
        std::ranges::for_each(function.parameters, rename);
        for (Instruction& each : function.code) {
            rename(each);
            if (each.op == spv::OpBitcast && module.type_of(each[0]) == each.type) {
                each.op = spv::OpCopyObject;
            }
        }
    }
}

} // namespace

void keep_bfloat16_in_integers(Module& module) {
    // A driver that multiplies matrices of them has the type itself.
    if (module.capabilities.contains(spv::CapabilityBFloat16CooperativeMatrixKHR) ||
        module.capabilities.erase(spv::CapabilityBFloat16TypeKHR) == 0) {
        return;
    }
    module.capabilities.erase(spv::CapabilityBFloat16DotProductKHR);
    module.extensions.erase("SPV_KHR_bfloat16");
    module.require(spv::CapabilityInt16);
    rewrite(module, [](Builder& code, Instruction& each) {
        ThroughFloats(code).replace(each);
        code.keep(std::move(each));
    });
    retype_as_integers(module);
}

} // namespace kernlet::compiler::passes
