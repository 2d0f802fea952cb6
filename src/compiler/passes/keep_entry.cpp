#include "compiler/passes/passes.hpp"

#include <algorithm>

namespace kernlet::shader::passes {

using namespace spirv;

void keep_entry(Module& module, const std::string& entry) {
    const auto entries = module.entries();
    const Id function =
        std::ranges::find(entries, entry, &std::pair<std::string, Id>::first)->second;
    Instruction kept{spv::OpEntryPoint, 0, 0, text_operands(entry)};
    kept.operands.insert(kept.operands.begin(), {literal(spv::ExecutionModelGLCompute), function});
    module.entry_points = {kept};
    std::erase_if(module.execution_modes,
                  [&](const Instruction& mode) { return mode[0] != function; });

    for (Instruction& mode : module.execution_modes) {
        if (mode[1] == spv::ExecutionModeLocalSizeId) {
            const auto size = [&](std::size_t axis) {
                return literal(module.integer(mode[2 + axis]));
            };
            mode = {spv::OpExecutionMode,
                    0,
                    0,
                    {function, literal(spv::ExecutionModeLocalSize), size(0), size(1), size(2)}};
        }
    }

    const std::set<Id> reached = module.reached_from(function);
    std::erase_if(module.functions,
                  [&](const auto& each) { return !reached.contains(each.first); });
    std::erase_if(module.globals, [&](const Instruction& each) {
        const bool optional = each.op == spv::OpVariable || each.op == spv::OpString ||
                              each.op == spv::OpExtInstImport;
        return optional && !reached.contains(each.result);
    });
    module.index_globals();
}

} // namespace kernlet::shader::passes
