#include "compiler/spirv/passes/reports.hpp"

namespace kernlet::compiler::passes {

using namespace spirv;

void check_undefined(Module& module) {
    // What only feeds a selection may not be the side that it takes.
    std::set<Id> selected;
    for (const auto& [id, function] : module.functions) {
        for (const Instruction& each : function.code) {
            if (each.op == spv::OpSelect) {
                selected.insert({each[1], each[2]});
            }
        }
    }
    rewrite(module, [&](Builder& code, Instruction& each) {
        const bool divides = each.op == spv::OpUDiv || each.op == spv::OpSDiv ||
                             (each.op >= spv::OpUMod && each.op <= spv::OpSMod);
        const bool shifts =
            each.op >= spv::OpShiftRightLogical && each.op <= spv::OpShiftLeftLogical;
        if ((!divides && !shifts) || selected.contains(each.result) ||
            module.scalar_of(each.type).op != spv::OpTypeInt) {
            return code.keep(std::move(each));
        }
        const Id type = module.type_of(each[1]), scalar = module.scalar_of(type).result;
        const std::uint32_t width = module.scalar_of(each.type)[0];
        const auto known = type == scalar ? module.constant_bits(each[1]) : std::nullopt;
        const bool is_safe = known && (divides ? *known != 0 : *known < width);
        const std::uint32_t count = is_safe ? 0 : type == scalar ? 1 : module.definition(type)[1];
        for (std::uint32_t i = 0; i < count; ++i) {
            const Id operand =
                type == scalar ? Id{each[1]}
                               : code.value(spv::OpCompositeExtract, scalar, {each[1], literal(i)});
            const Id failed = code.test(divides ? spv::OpIEqual : spv::OpUGreaterThanEqual,
                                        {operand, module.constant(scalar, divides ? 0 : width)});
            const Id amount = divides ? module.constant(0)
                              : module.definition(scalar)[0] == 32
                                  ? code.as(module.uint_type(), operand)
                                  : code.uint(spv::OpUConvert, {operand});
            add_check(code, execution::FaultKind::undefined, failed, "", amount,
                      module.constant(divides ? 0 : width));
        }
        code.keep(std::move(each));
    });
}

} // namespace kernlet::compiler::passes
