#include "compiler/spirv/flow.hpp"

#include <algorithm>
#include <functional>

namespace kernlet::compiler::spirv {
namespace {

std::vector<Instructions> structured_order(const Function& function) {
    std::unordered_map<Id, Instructions> unvisited;
    for (auto begin = function.code.begin(); begin != function.code.end();) {
        const auto end = std::find_if(begin + 1, function.code.end(), [](const Instruction& each) {
            return each.op == spv::OpLabel;
        });
        unvisited[begin->result] = {begin, end};
        begin = end;
    }
    std::vector<Instructions> order;
    const std::function<void(Id)> visit = [&](Id label) {
        const auto found = unvisited.extract(label);
        if (found.empty()) {
            return;
        }
        const Instructions block = found.mapped();
        const Instruction& branch = block.back();
        if (const Instruction* merge = merge_of(block)) {
            visit((*merge)[0]);
            if (merge->op == spv::OpLoopMerge) {
                visit((*merge)[1]);
            }
        }
        if (branch.op == spv::OpSwitch) {
            visit(branch[1]);
        }
        for (auto target = branch.operands.rbegin(); target != branch.operands.rend(); ++target) {
            if (target->is_id) {
                visit(*target);
            }
        }
        order.push_back(block);
    };
    visit(function.code.front().result);
    std::ranges::reverse(order);
    return order;
}

} // namespace

const Instruction* merge_of(Instructions block) {
    const Instruction& merge = block.end()[-2];
    return merge.op == spv::OpLoopMerge || merge.op == spv::OpSelectionMerge ? &merge : nullptr;
}

bool has_loop(const Module& module) {
    return std::ranges::any_of(module.functions, [](const auto& each) {
        return std::ranges::count(each.second.code, spv::OpLoopMerge, &Instruction::op) != 0;
    });
}

Flow::Flow(const Function& function) : blocks(structured_order(function)), sources(blocks.size()) {
    for (std::size_t position = 0; position < blocks.size(); ++position) {
        positions[blocks[position].front().result] = position;
    }
    std::vector<const Loop*> open;
    for (std::size_t position = 0; position < blocks.size(); ++position) {
        while (!open.empty() && !open.back()->contains(position)) {
            open.pop_back();
        }
        if (const Instruction* merge = merge_of(blocks[position]);
            merge && merge->op == spv::OpLoopMerge) {
            loops.push_back({position, positions.at((*merge)[0])});
            open.push_back(&loops.back());
        }
        for (const std::size_t target : targets_of(position)) {
            sources[target].push_back(position);
        }
        innermost.push_back(open.empty() ? nullptr : open.back());
    }
}

std::vector<std::size_t> Flow::targets_of(std::size_t position) const {
    std::vector<std::size_t> targets;
    for (const Operand& operand : blocks[position].back().operands) {
        if (const auto found = positions.find(operand); operand.is_id && found != positions.end()) {
            targets.push_back(found->second);
        }
    }
    return targets;
}

} // namespace kernlet::compiler::spirv
