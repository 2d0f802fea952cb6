#include "compiler/spirv/passes/passes.hpp"

#include <algorithm>

namespace kernlet::compiler::passes {

using namespace spirv;

void keep_entry(Module& module, const std::string& entry) {
    const auto entries = module.entries();
    const Id function =
        std::ranges::find(entries, entry, &std::pair<std::string, Id>::first)->second;
    std::set<Id> reached = module.reached_from(function);
    // Blocks of group memory all start at one address, so one that is never used can zero the rest.
    for (const Instruction& point : module.entry_points) {
        for (const Operand& listed : point.operands) {
            const Instruction* variable = listed.is_id ? module.global(listed) : nullptr;
            if (point[1] == function && variable && (*variable)[0] == spv::StorageClassWorkgroup &&
                variable->operands.size() > 1 &&
                module.decoration(module.pointee_of(listed), spv::DecorationBlock)) {
                reached.insert(listed);
            }
        }
    }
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

    std::erase_if(module.functions,
                  [&](const auto& each) { return !reached.contains(each.first); });
    std::erase_if(module.globals, [&](const Instruction& each) {
        const bool optional = each.op == spv::OpVariable || each.op == spv::OpString ||
                              each.op == spv::OpExtInstImport;
        return optional && !reached.contains(each.result);
    });
    module.index_globals();
    // Another entry point may need it, and Slang asks for it wherever it could be.
    if (std::ranges::none_of(module.functions, [](const auto& each) {
            return std::ranges::count(each.second.code, spv::OpImageRead, &Instruction::op) != 0;
        })) {
        module.capabilities.erase(spv::CapabilityStorageImageReadWithoutFormat);
    }
}

} // namespace kernlet::compiler::passes
