#include "compiler/spirv/builder.hpp"
#include "compiler/spirv/passes/passes.hpp"

namespace kernlet::compiler::passes {
namespace {

using namespace spirv;

bool is_on_group_memory(const Module& module, const Instruction& access) {
    return module.storage_of(access[0]) == spv::StorageClassWorkgroup;
}

void add_fence(Builder& code) {
    code.add(spv::OpMemoryBarrier, {code.module.constant(spv::ScopeWorkgroup),
                                    code.module.constant(spv::MemorySemanticsAcquireReleaseMask |
                                                         spv::MemorySemanticsWorkgroupMemoryMask)});
}

/// What a function has done with one variable since its last barrier.
struct Stretch {
    std::size_t loads_in_block = 0;
    /// The position of the last store that may combine two of its elements.
    std::optional<std::size_t> step;
};

/// The positions of the steps whose results may be read before the next barrier.
std::set<std::size_t> unfenced_steps(const Module& module, const Function& function) {
    std::set<std::size_t> steps;
    std::unordered_map<Id, Id> variables;
    const auto variable_of = [&](Id id) { return variables.contains(id) ? variables[id] : id; };
    std::map<Id, Stretch> stretches;
    // Where each loop with no barrier so far starts, by its merge block.
    std::map<Id, std::size_t> loops;
    for (std::size_t position = 0; position < function.code.size(); ++position) {
        const Instruction& each = function.code[position];
        if (is_access_chain(each.op) || each.op == spv::OpRawAccessChainNV) {
            variables[each.result] = variable_of(each[0]);
        } else if (each.op == spv::OpLoopMerge) {
            loops[each[0]] = position;
        } else if (each.op == spv::OpLabel) {
            for (auto& [variable, stretch] : stretches) {
                stretch.loads_in_block = 0;
                if (stretch.step && loops.contains(each.result) &&
                    *stretch.step > loops[each.result]) {
                    steps.insert(*stretch.step);
                }
            }
        } else if (each.op == spv::OpLoad && is_on_group_memory(module, each)) {
            Stretch& stretch = stretches[variable_of(each[0])];
            ++stretch.loads_in_block;
            if (stretch.step) {
                steps.insert(*stretch.step);
            }
        } else if (each.op == spv::OpStore && is_on_group_memory(module, each)) {
            if (Stretch& stretch = stretches[variable_of(each[0])]; stretch.loads_in_block > 1) {
                stretch.step = position;
            }
        } else if (each.op == spv::OpControlBarrier) {
            stretches.clear();
            loops.clear();
        }
    }
    return steps;
}

} // namespace

void fence_lockstep_reductions(Module& module) {
    for (auto& [id, function] : module.functions) {
        const std::set<std::size_t> steps = unfenced_steps(module, function);
        std::size_t position = 0;
        rewrite(module, function, [&](Builder& code, Instruction& each) {
            code.keep(std::move(each));
            if (steps.contains(position++)) {
                add_fence(code);
            }
        });
    }
}

} // namespace kernlet::compiler::passes
