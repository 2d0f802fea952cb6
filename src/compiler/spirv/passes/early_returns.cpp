#include "compiler/debugging.hpp"
#include "compiler/spirv/passes/reports.hpp"

namespace kernlet::compiler::passes {

using namespace spirv;

void mark_early_returns(Module& module) {
    // In group memory, so that no optimization drops the stores.
    const Id mark = module.add_variable(spv::StorageClassWorkgroup, module.uint_type());
    module.set_name(mark, early_return_mark);
    for (auto& [id, function] : module.functions) {
        const Instruction* const last = &function.code.back();
        rewrite(module, function, [&](Builder& code, Instruction& each) {
            if (each.op == spv::OpReturn && &each != last) {
                code.add(spv::OpStore, {mark, module.constant(1)});
            }
            code.keep(std::move(each));
        });
    }
}

} // namespace kernlet::compiler::passes
