#include "compiler/spirv/builder.hpp"
#include "compiler/spirv/passes/counters.hpp"
#include "compiler/spirv/passes/hiding.hpp"
#include "compiler/spirv/passes/passes.hpp"

namespace kernlet::compiler::passes {
namespace {

using namespace spirv;

/// Ends the loop when its counter equals its last value. That is counted rightly, and still
/// unrolled.
void test_for_last_value(Builder& code, Instruction& test, const Miscounts::FarStart& loop) {
    Module& module = code.module;
    const std::uint32_t width = module.definition(module.type_of(loop.start))[0];
    const Id type = module.type(spv::OpTypeInt, {literal(width), literal(0)});
    const auto of = [&](spv::Op op, Id a, Id b) { return code.value(op, type, {a, b}); };
    const Id counter = test[loop.side], limit = test[1 - loop.side];
    const bool up = loop.step > 0;
    const bool stops_at_limit =
        (test.op == spv::OpSLessThan || test.op == spv::OpSGreaterThan) == loop.stays_if;

    const Id distance = of(spv::OpISub, up ? limit : loop.start, up ? loop.start : limit);
    const Id reach = of(spv::OpISub, distance, module.constant(type, stops_at_limit ? 1 : 0));
    const Id size = module.constant(type, up ? loop.step : -loop.step);
    const Id way = of(spv::OpIAdd, of(spv::OpIMul, of(spv::OpUDiv, reach, size), size), size);
    const Id last = of(up ? spv::OpIAdd : spv::OpISub, loop.start, way);

    test.operands[loop.side] = loop.start;
    test.operands = {code.test(test.op, test.operands),
                     code.test(loop.stays_if ? spv::OpINotEqual : spv::OpIEqual, {counter, last})};
    test.op = loop.stays_if ? spv::OpLogicalAnd : spv::OpLogicalOr;
}

} // namespace

void hide_wrapping_counters(Module& module) {
    Miscounts found = find_miscounts(module);
    std::unordered_map<Id, Miscounts::FarStart*> by_test;
    std::unordered_multimap<Id, Miscounts::FarStart*> by_entry;
    for (Miscounts::FarStart& each : found.far_starts) {
        by_test[each.test] = &each;
        if (module.definition(module.type_of(each.start)).op == spv::OpTypePointer) {
            by_entry.emplace(each.entry, &each);
        }
    }
    Id label = 0;
    rewrite(module, [&](Builder& code, Instruction& each) {
        label = each.op == spv::OpLabel ? each.result : label;
        if (each.op == spv::OpLoopMerge || each.op == spv::OpSelectionMerge ||
            (each.op >= spv::OpBranch && each.op <= spv::OpSwitch)) {
            while (const auto entered = by_entry.extract(label)) {
                entered.mapped()->start = code.load(entered.mapped()->start);
            }
        } else if (const auto far = by_test.find(each.result); far != by_test.end()) {
            test_for_last_value(code, each, *far->second);
        } else if (found.steps.contains(each.result) &&
                   module.definition(each.type).op != spv::OpTypeCooperativeMatrixKHR) {
            // No compiler counts a loop whose step it does not know.
            each.operands[1] =
                code.value(spv::OpIAdd, each.type, {each[1], hidden_zero(code, each.type)});
        }
        code.keep(std::move(each));
    });
}

} // namespace kernlet::compiler::passes
