#include "compiler/passes/passes.hpp"

#include <utility>

namespace kernlet::shader::passes {
namespace {

using namespace spirv;

bool accesses_group_memory(const Module& module, const Instruction& each) {
    return (each.op == spv::OpLoad || each.op == spv::OpStore) &&
           module.storage_of(each[0]) == spv::StorageClassWorkgroup;
}

void make_volatile(Instruction& access) {
    const std::size_t mask = access.op == spv::OpLoad ? 1 : 2;
    if (access.operands.size() == mask) {
        access.operands.push_back(literal(0));
    }
    access.operands[mask].word |= spv::MemoryAccessVolatileMask;
}

/// What a function has done with one variable since its last barrier.
struct Stretch {
    std::vector<Instruction*> accesses;
    std::size_t loads_in_block = 0;
    /// The last store that may combine two of its elements.
    const Instruction* step = nullptr;
    bool uses_a_step = false;
};

void mark_steps(const Module& module, Function& function) {
    std::unordered_map<Id, Id> variables;
    const auto variable_of = [&](Id id) { return variables.contains(id) ? variables[id] : id; };
    std::map<Id, Stretch> stretches;
    // Where each loop with no barrier so far starts, by its merge block.
    std::map<Id, const Instruction*> loops;
    for (Instruction& each : function.code) {
        if (is_access_chain(each.op)) {
            variables[each.result] = variable_of(each[0]);
        } else if (each.op == spv::OpLoopMerge) {
            loops[each[0]] = &each;
        } else if (each.op == spv::OpLabel) {
            const auto loop = loops.find(each.result);
            for (auto& [variable, stretch] : stretches) {
                stretch.loads_in_block = 0;
                stretch.uses_a_step |=
                    loop != loops.end() && stretch.step && stretch.step > loop->second;
            }
        } else if (accesses_group_memory(module, each)) {
            Stretch& stretch = stretches[variable_of(each[0])];
            stretch.accesses.push_back(&each);
            if (each.op == spv::OpLoad) {
                ++stretch.loads_in_block;
                stretch.uses_a_step |= stretch.step != nullptr;
            } else if (stretch.loads_in_block > 1) {
                stretch.step = &each;
            }
        } else if (each.op == spv::OpControlBarrier || &each == &function.code.back()) {
            for (const auto& [variable, stretch] : std::exchange(stretches, {})) {
                for (std::size_t i = 0; stretch.uses_a_step && i < stretch.accesses.size(); ++i) {
                    make_volatile(*stretch.accesses[i]);
                }
            }
            loops.clear();
        }
    }
}

} // namespace

void keep_lockstep_reductions(Module& module) {
    for (auto& [id, function] : module.functions) {
        mark_steps(module, function);
    }
}

void distrust_variable_pointers(Module& module) {
    if (!module.capabilities.contains(spv::CapabilityVariablePointers)) {
        return;
    }
    for (auto& [id, function] : module.functions) {
        for (Instruction& each : function.code) {
            if (accesses_group_memory(module, each)) {
                make_volatile(each);
            }
        }
    }
}

} // namespace kernlet::shader::passes
