#include "backends/vulkan/mesa_loops.hpp"

#include "compiler/spirv/builder.hpp"
#include "compiler/spirv/flow.hpp"

#include <algorithm>
#include <utility>

namespace kernlet::backend::vulkan {
namespace {

using namespace compiler::spirv;

Id load_lane(Builder& code) {
    constexpr std::uint32_t first_with_subgroups = 0x00010300;
    code.module.version = std::max(code.module.version, first_with_subgroups);
    code.module.require(spv::CapabilityGroupNonUniform);
    return code.load_builtin(spv::BuiltInSubgroupLocalInvocationId, code.module.uint_type());
}

/// What a loop does before its first branch.
struct Lead {
    /// Whether it only compares variables and parameters, and that branch may leave.
    bool is_bare_test = false;
    bool has_constant_limit = false;
};

Lead lead_of(const Module& module, const Flow& flow, const Flow::Loop& loop) {
    const auto is_global = [&](Id id) { return module.global(id) != nullptr; };
    Lead lead;
    for (std::size_t position = loop.header; flow.innermost[position] == &loop; ++position) {
        for (const Instruction& each : flow.blocks[position]) {
            switch (each.op) {
            case spv::OpLabel:
            case spv::OpPhi:
            case spv::OpLoad:
            case spv::OpArrayLength:
            case spv::OpCompositeExtract:
            case spv::OpBitcast:
            case spv::OpLogicalNot:
            case spv::OpLoopMerge:
            case spv::OpSelectionMerge:
            case spv::OpBranch: break;
            case spv::OpAccessChain:
                if (!std::ranges::all_of(each.operands, is_global)) {
                    return {};
                }
                break;
            case spv::OpBranchConditional:
                for (const std::size_t target : flow.targets_of(position)) {
                    const Instruction& first = flow.blocks[target][1];
                    lead.is_bare_test |=
                        target == loop.end ||
                        (first.op == spv::OpBranch && flow.positions.at(first[0]) == loop.end);
                }
                return lead.is_bare_test && !is_global(each[0]) ? lead : Lead{};
            default:
                if (!is_integer_comparison(each.op)) {
                    return {};
                }
                lead.has_constant_limit = is_global(each[0]) || is_global(each[1]);
            }
        }
    }
    return {};
}

std::size_t count_exits(const Flow& flow, const Flow::Loop& loop) {
    std::size_t exits = 0;
    for (std::size_t position = loop.header; position < loop.end; ++position) {
        const auto targets = flow.targets_of(position);
        exits += targets.empty() || std::ranges::count(targets, loop.end) != 0;
    }
    return exits;
}

class ExitAdder {
  public:
    ExitAdder(Module& module, Function& function, std::uint32_t& no_lane)
        : module_(module), function_(function), no_lane_(no_lane) {}

    void run() {
        plan(Flow(function_));
        rewrite(module_, function_, [&](Builder& code, Instruction& each) { visit(code, each); });
    }

  private:
    /// A loop that gets an exit. All of its header but the phis moves to the block `body`.
    struct Exit {
        Id merge, latch, body;
    };

    void plan(const Flow& flow) {
        std::unordered_map<Id, std::pair<const Instruction*, std::size_t>> definitions;
        for (std::size_t position = 0; position < flow.blocks.size(); ++position) {
            for (const Instruction& each : flow.blocks[position]) {
                if (each.type != 0 && flow.innermost[position]) {
                    definitions[each.result] = {&each, position};
                }
            }
        }
        // Only optimized modules use a value after its loop. It goes through a variable here.
        std::set<const Flow::Loop*> open;
        const auto note_use = [&](const auto& self, Id value, std::size_t position) -> void {
            const auto found = definitions.find(value);
            if (found == definitions.end()) {
                return;
            }
            const auto [each, home] = found->second;
            if (flow.innermost[home]->contains(position) || leaving_.contains(value)) {
                return;
            }
            for (const Flow::Loop& loop : flow.loops) {
                if (loop.contains(home) && !loop.contains(position)) {
                    open.insert(&loop);
                }
            }
            leaving_[value] = {*each,
                               can_be_kept(each->type) ? module_.new_id(variable_type(*each)) : 0};
            for (const Operand& operand : each->operands) {
                if (operand.is_id && !can_be_kept(each->type)) {
                    self(self, operand, position);
                }
            }
        };
        for (std::size_t position = 0; position < flow.blocks.size(); ++position) {
            for (const Instruction& each : flow.blocks[position]) {
                for (std::size_t i = 0; i < each.operands.size(); ++i) {
                    const bool passed =
                        each.op == spv::OpPhi && i % 2 == 0 && flow.positions.contains(each[i + 1]);
                    if (each.operands[i].is_id) {
                        note_use(note_use, each[i],
                                 passed ? flow.positions.at(each[i + 1]) : position);
                    }
                }
            }
        }
        for (const Instruction& each : function_.code) {
            for (std::size_t i = 0; each.op == spv::OpPhi && i < each.operands.size(); i += 2) {
                if (leaving_.contains(each[i])) {
                    passed_[each[i + 1]][each[i]] = module_.new_id(each.type);
                }
            }
        }
        for (const Flow::Loop& loop : flow.loops) {
            const Instructions header = flow.blocks[loop.header];
            const Instruction& merge = *merge_of(header);
            const Lead lead = lead_of(module_, flow, loop);
            if (!lead.is_bare_test || open.contains(&loop) ||
                flow.blocks[loop.end][1].op == spv::OpPhi) {
                exits_[header.front().result] = {merge[0], merge[1], module_.new_id()};
                headers_[merge[0]] = header.front().result;
            } else if (lead.has_constant_limit && count_exits(flow, loop) == 1) {
                counted_.insert(merge[0]);
            }
        }
    }

    /// A pointer, a texture or a sampler is made again where it is used.
    bool can_be_kept(Id type) const {
        const spv::Op op = module_.definition(type).op;
        return op != spv::OpTypePointer && (op < spv::OpTypeImage || op > spv::OpTypeSampledImage);
    }
    Id variable_type(const Instruction& each) {
        return module_.pointer_type(spv::StorageClassFunction, each.type);
    }

    /// What stands for a value that leaves its loop, with the id `result`.
    Id recall(Builder& code, Id value, Id result) {
        auto [each, variable] = leaving_.at(value);
        if (variable != 0) {
            each = {spv::OpLoad, each.type, 0, {variable}};
        } else if (each.op == spv::OpPhi || each.op == spv::OpFunctionCall) {
            throw module_.error("a variable pointer is used after its loop, where Mesa's software "
                                "driver loses it. Use the device \"cpu\"");
        }
        recall_operands(code, each);
        each.result = result;
        code.keep(std::move(each));
        return result;
    }

    void recall_operands(Builder& code, Instruction& each) {
        for (Operand& operand : each.operands) {
            if (operand.is_id && leaving_.contains(operand)) {
                operand = recall(code, operand, module_.new_id(module_.type_of(operand)));
            }
        }
    }

    void visit_phi(Instruction& phi) {
        for (std::size_t i = 0; i < phi.operands.size(); i += 2) {
            if (leaving_.contains(phi[i])) {
                phi.operands[i] = passed_[phi[i + 1]][phi[i]];
            }
            if (exits_.contains(phi[i + 1])) {
                phi.operands[i + 1] = exits_[phi[i + 1]].body;
            }
        }
        if (headers_.contains(label_)) {
            phi.operands.insert(phi.operands.end(), {module_.zero(phi.type), headers_[label_]});
        }
    }

    /// What comes after a block's phis.
    void start_block(Builder& code) {
        if (const auto found = exits_.find(label_); found != exits_.end()) {
            const auto [merge, latch, body] = found->second;
            const Id never =
                code.test(spv::OpIEqual, {load_lane(code), module_.constant(no_lane_++)});
            code.add(spv::OpLoopMerge, {merge, latch == label_ ? body : latch,
                                        literal(spv::LoopControlDontUnrollMask)});
            code.add(spv::OpBranchConditional, {never, merge, body});
            code.label(body);
        }
        for (const Id phi : std::exchange(kept_phis_, {})) {
            code.add(spv::OpStore, {leaving_[phi].second, phi});
        }
    }

    void visit(Builder& code, Instruction& each) {
        const bool is_kept = leaving_.contains(each.result) && leaving_[each.result].second != 0;
        if (each.op == spv::OpLabel) {
            const bool is_first = std::exchange(label_, each.result) == 0;
            at_start_ = true;
            code.keep(each);
            for (auto kept = leaving_.begin(); is_first && kept != leaving_.end(); ++kept) {
                if (const auto& [value, variable] = kept->second; variable != 0) {
                    code.keep({spv::OpVariable,
                               variable_type(value),
                               variable,
                               {literal(spv::StorageClassFunction)}});
                }
            }
            return;
        }
        if (each.op == spv::OpPhi) {
            visit_phi(each);
            if (is_kept) {
                kept_phis_.push_back(each.result);
            }
            return code.keep(std::move(each));
        }
        if (std::exchange(at_start_, false)) {
            start_block(code);
        }
        // Nothing may come between a merge instruction and its branch.
        if (each.op == spv::OpLoopMerge || each.op == spv::OpSelectionMerge) {
            merge_ = exits_.contains(label_) ? Instruction{} : std::move(each);
            return;
        }
        recall_operands(code, each);
        if (each.op >= spv::OpBranch && each.op <= spv::OpSwitch) {
            end_block(code);
        }
        code.keep(each);
        if (is_kept) {
            code.add(spv::OpStore, {leaving_[each.result].second, each.result});
        }
    }

    /// What comes before a block's branch.
    void end_block(Builder& code) {
        for (const auto& [value, result] : passed_[label_]) {
            recall(code, value, result);
        }
        if (merge_.op == spv::OpLoopMerge && !counted_.contains(merge_[0])) {
            merge_.operands = {merge_[0], merge_[1], literal(spv::LoopControlDontUnrollMask)};
        }
        if (merge_.op != spv::OpNop) {
            code.keep(std::exchange(merge_, {}));
        }
    }

    Module& module_;
    Function& function_;
    std::uint32_t& no_lane_;
    /// Each value that is used after its loop: its instruction, and its variable or 0.
    std::map<Id, std::pair<Instruction, Id>> leaving_;
    /// For each block, those of them that it passes to a phi, and what stands for each there.
    std::unordered_map<Id, std::map<Id, Id>> passed_;
    /// By header, and the headers by merge block.
    std::unordered_map<Id, Exit> exits_;
    std::unordered_map<Id, Id> headers_;
    /// The merge blocks of the loops that may be unrolled.
    std::set<Id> counted_;

    Id label_ = 0;
    bool at_start_ = false;
    std::vector<Id> kept_phis_;
    Instruction merge_;
};

} // namespace

void add_early_loop_exits(Module& module) {
    // No lane has such a number. Each loop asks for another, lest one answer settle the next.
    std::uint32_t no_lane = 1024;
    for (auto& [id, function] : module.functions) {
        ExitAdder(module, function, no_lane).run();
    }
}

void stop_spare_lanes(Module& module) {
    if (!has_loop(module)) {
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
