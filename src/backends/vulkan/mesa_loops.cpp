#include "backends/vulkan/mesa_loops.hpp"

#include "compiler/spirv/builder.hpp"

#include <algorithm>

namespace kernlet::backend::vulkan {
namespace {

using namespace shader::spirv;

Id load_lane(Builder& code) {
    constexpr std::uint32_t first_with_subgroups = 0x00010300;
    code.module.version = std::max(code.module.version, first_with_subgroups);
    code.module.require(spv::CapabilityGroupNonUniform);
    return code.load_builtin(spv::BuiltInSubgroupLocalInvocationId, code.module.uint_type());
}

/// A function's blocks by their labels, and the blocks that mention each id. A `loop` is an
/// OpLoopMerge in that function.
class BlockGraph {
  public:
    explicit BlockGraph(const Function& function) {
        Id label = 0;
        for (const Instruction& each : function.code) {
            label = each.op == spv::OpLabel ? each.result : label;
            auto& block = blocks_[label];
            block = {block.empty() ? &each : block.data(), block.size() + 1};
            for (const Operand& operand : each.operands) {
                if (operand.is_id) {
                    users_[operand].push_back(label);
                }
            }
        }
    }

    /// Whether it tests for its end before it can change a variable.
    bool tests_first(const Module& module, const Instruction& loop) const {
        const auto leaves = [&](Id label) {
            const Instruction& first = blocks_.at(label)[1];
            return label == loop[0] || (first.op == spv::OpBranch && first[0] == loop[0]);
        };
        const auto writes = [](const Instruction& each) {
            return each.op == spv::OpStore || each.op == spv::OpFunctionCall ||
                   each.op == spv::OpLoopMerge;
        };
        const Instruction* branch = &loop + 1;
        while (branch->op == spv::OpBranch && (*branch)[0] != loop[0] && (*branch)[0] != loop[1]) {
            const auto block = blocks_.at((*branch)[0]);
            if (std::ranges::any_of(block, writes)) {
                return false;
            }
            branch = &block.back();
        }
        return branch->op == spv::OpBranchConditional && !module.global((*branch)[0]) &&
               (leaves((*branch)[1]) || leaves((*branch)[2]));
    }

    /// Whether nothing after it mentions its values or its blocks, and no phi follows it.
    bool is_closed(Id header, const Instruction& loop) {
        std::set<Id> inside{header, loop[1]};
        for (std::vector<Id> pending{header, loop[1]}; !pending.empty();) {
            const Instruction& branch = blocks_.at(pending.back()).back();
            pending.pop_back();
            for (const Operand& to : branch.operands) {
                if (to.is_id && to != loop[0] && blocks_.contains(to) && inside.insert(to).second) {
                    pending.push_back(to);
                }
            }
        }
        const auto is_inside = [&](Id label) { return inside.contains(label); };
        const auto stays_inside = [&](const Instruction& each) {
            return each.result == header || std::ranges::all_of(users_[each.result], is_inside);
        };
        return blocks_.at(loop[0])[1].op != spv::OpPhi &&
               std::ranges::all_of(inside, [&](Id label) {
                   return std::ranges::all_of(blocks_.at(label), stays_inside);
               });
    }

  private:
    std::unordered_map<Id, std::span<const Instruction>> blocks_;
    std::unordered_map<Id, std::vector<Id>> users_;
};

/// Each is named by its merge block.
std::set<Id> loops_to_mend(const Module& module, const Function& function) {
    BlockGraph graph(function);
    std::set<Id> loops;
    Id label = 0;
    for (const Instruction& each : function.code) {
        label = each.op == spv::OpLabel ? each.result : label;
        if (each.op == spv::OpLoopMerge && (&each)[1].op == spv::OpBranch && each[1] != label &&
            (&each)[1][0] != each[0] && !graph.tests_first(module, each) &&
            graph.is_closed(label, each)) {
            loops.insert(each[0]);
        }
    }
    return loops;
}

} // namespace

void add_early_loop_exits(Module& module) {
    // No lane has such a number. Each loop asks for another, lest one answer settle the next.
    std::uint32_t no_lane = 1024;
    for (auto& [id, function] : module.functions) {
        const std::set<Id> late = loops_to_mend(module, function);
        Id never = 0, merge = 0;
        rewrite(module, function, [&](Builder& code, Instruction& each) {
            if (each.op == spv::OpLoopMerge && late.contains(each[0])) {
                never = code.test(spv::OpIEqual, {load_lane(code), module.constant(no_lane++)});
                merge = each[0];
                // Unrolled, each round would nest in the last, and the driver skips deep code.
                each.operands = {merge, each[1], literal(spv::LoopControlDontUnrollMask)};
            } else if (merge != 0) {
                each = {spv::OpBranchConditional, 0, 0, {never, merge, each[0]}, each.line};
                merge = 0;
            }
            code.keep(std::move(each));
        });
    }
}

void stop_spare_lanes(Module& module) {
    const bool has_loop = std::ranges::any_of(module.functions, [](const auto& each) {
        return std::ranges::count(each.second.code, spv::OpLoopMerge, &Instruction::op) != 0;
    });
    if (!has_loop) {
        return;
    }
    module.require(spv::CapabilityGroupNonUniformBallot);
    before_entry(module, [&](Builder& code) {
        const Id scope = module.constant(spv::ScopeSubgroup), lane = load_lane(code);
        const Id yes = module.find_or_declare(spv::OpConstantTrue, module.bool_type(), {});
        const Id threads = code.value(spv::OpGroupNonUniformBallot,
                                      module.vector_type(module.uint_type(), 4), {scope, yes});
        const Id is_thread =
            code.test(spv::OpGroupNonUniformBallotBitExtract, {scope, threads, lane});
        const Id after = code.begin_if(code.test(spv::OpLogicalNot, {is_thread}));
        code.add(spv::OpReturn);
        code.label(after);
    });
}

} // namespace kernlet::backend::vulkan
