// Mesa's software driver gives each vector of threads 65,535 rounds for all its loops. Once those
// are spent, every loop ends after one round. So a loop of two rounds, run last, tells whether any
// was cut short, and costs the others nothing.

#include "compiler/spirv/flow.hpp"
#include "compiler/spirv/passes/reports.hpp"

namespace kernlet::compiler::passes {

using namespace spirv;

void report_cut_loops(Channel& channel) {
    Module& module = channel.module;
    if (!has_loop(module)) {
        return;
    }
    before_entry(module, [](Builder&) {});
    Builder code(module, module.functions.at(module.entry()));
    code.function.code.pop_back();

    const Id uint = module.uint_type(), two = module.constant(2), rounds = module.new_id(uint);
    const Id start = code.function.code.front().result;
    const Id header = module.new_id(), latch = module.new_id(), after = module.new_id();
    code.go_on_at(header);
    const Id before = code.uint(spv::OpPhi, {module.constant(0), start, rounds, latch});
    code.keep({spv::OpIAdd, uint, rounds, {before, module.constant(1)}});
    code.add(spv::OpLoopMerge, {after, latch, literal(spv::LoopControlDontUnrollMask)});
    code.go_on_at(latch);
    code.add(spv::OpBranchConditional, {code.test(spv::OpULessThan, {rounds, two}), header, after});
    code.label(after);
    channel.fail_if(code, code.test(spv::OpULessThan, {rounds, two}), execution::FaultKind::loop);
    code.add(spv::OpReturn);
}

} // namespace kernlet::compiler::passes
