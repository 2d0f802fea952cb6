#include "compiler/flat/flatten/flatten.hpp"
#include "compiler/spirv/passes/passes.hpp"

#include <algorithm>
#include <utility>

namespace kernlet::compiler::passes {
namespace {

using namespace spirv;

/// The constant of this type whose scalars are at the front of `bits`, from where it takes them.
Id constant_from(Module& module, Id type, std::span<const std::uint64_t>& bits) {
    const Instruction& declared = module.definition(type);
    if (declared.op <= spv::OpTypeFloat) {
        return module.constant(type, std::exchange(bits, bits.subspan(1)).front());
    }
    Operands parts;
    for (std::uint32_t i = 0; i < module.operands_to_construct(type); ++i) {
        parts.emplace_back(constant_from(module, module.part_of(type, i), bits));
    }
    return module.find_or_declare(spv::OpConstantComposite, type, std::move(parts));
}

/// Gives `each` the opcode and operands of an ordinary constant.
void freeze(Module& module, Instruction& each, const std::vector<SetConstant>& constants) {
    const auto become = [&](Id constant) {
        each.op = module.definition(constant).op;
        each.operands = module.definition(constant).operands;
    };
    switch (each.op) {
    case spv::OpSpecConstantTrue: each.op = spv::OpConstantTrue; break;
    case spv::OpSpecConstantFalse: each.op = spv::OpConstantFalse; break;
    case spv::OpSpecConstant: each.op = spv::OpConstant; break;
    case spv::OpSpecConstantComposite: each.op = spv::OpConstantComposite; return;
    case spv::OpConstantCompositeReplicateEXT:
    case spv::OpSpecConstantCompositeReplicateEXT:
        each.op = spv::OpConstantComposite;
        return each.operands.assign(module.operands_to_construct(each.type), each[0]);
    case spv::OpSpecConstantOp: {
        const Operands operands(each.operands.begin() + 1, each.operands.end());
        const auto bits = flat::evaluate(module, {spv::Op(each[0]), each.type, 0, operands});
        std::span<const std::uint64_t> rest = bits;
        return become(constant_from(module, each.type, rest));
    }
    default: return;
    }
    if (const auto id = module.decoration(each.result, spv::DecorationSpecId)) {
        for (const SetConstant& given : constants) {
            if (given.declared.id == id) {
                become(module.constant(each.type, given.bits));
            }
        }
        module.remove_decorations(each.result);
    }
}

} // namespace

void specialize(Module& module, const std::vector<SetConstant>& constants) {
    // One at a time, so that the constants which an operation needs come before it.
    auto globals = std::exchange(module.globals, {});
    module.index_globals();
    for (Instruction& each : globals) {
        freeze(module, each, constants);
        module.append(std::move(each));
    }
}

} // namespace kernlet::compiler::passes
