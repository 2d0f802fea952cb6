// What is worked out once for a function, however often it is inlined.

#include <algorithm>

#include "compiler/read/llvm/unit.hpp"

namespace kernlet::compiler::llvm {
namespace {

/// Whether a function with no result ends once it has come to the last instruction of a block.
bool only_returns(const std::vector<Block>& blocks, std::uint32_t id) {
    const Instruction& last = blocks[id].instructions.back();
    return last.op == Opcode::ret ? last.operands.empty()
                                  : last.blocks.size() == 1 && last.blocks[0] > id &&
                                        blocks[last.blocks[0]].instructions.size() == 1 &&
                                        only_returns(blocks, last.blocks[0]);
}

/// Apple's compiler makes a loop of a function that ends by calling itself, and MLX relies on that.
void loop_tail_calls(Function& function, std::uint32_t own) {
    std::vector<Block>& blocks = function.blocks;
    std::vector<std::uint32_t> tails;
    for (std::uint32_t id = 0; id < blocks.size(); ++id) {
        const std::vector<Instruction>& code = blocks[id].instructions;
        if (code.size() > 1 && code.end()[-2].op == Opcode::call &&
            code.end()[-2].operands[0].global == own && only_returns(blocks, id)) {
            tails.push_back(id + 1);
        }
    }
    // It starts by storing each parameter in a variable. No pointer may lead into those.
    const auto is_plain = [&](const Instruction& each) {
        return std::none_of(
            each.operands.begin() + int{each.op == Opcode::load || each.op == Opcode::store},
            each.operands.end(), [&](const Operand& operand) {
                return std::ranges::count(function.variables, operand.slot, &Variable::slot) != 0;
            });
    };
    std::vector<Instruction> start;
    for (const Instruction& each : blocks[0].instructions) {
        if (tails.empty() || each.op != Opcode::store || each.operands[1].slot != start.size() ||
            start.size() == function.parameters) {
            break;
        }
        start.push_back(each);
    }
    if (tails.empty() || start.size() != function.parameters ||
        !std::ranges::all_of(blocks, [&](const Block& block) {
            return std::ranges::all_of(block.instructions, is_plain);
        })) {
        return;
    }
    blocks[0].instructions.erase(blocks[0].instructions.begin(),
                                 blocks[0].instructions.begin() + function.parameters);
    for (Block& block : blocks) {
        for (Instruction& each : block.instructions) {
            std::ranges::for_each(each.blocks, [](std::uint32_t& target) { ++target; });
        }
    }
    for (Variable& variable : function.variables) {
        variable.first += variable.first != none && variable.first != 0 ? 1 : 0;
    }
    start.push_back({.op = Opcode::branch, .blocks = {1}});
    blocks.insert(blocks.begin(), {start});
    for (const std::uint32_t id : tails) {
        std::vector<Instruction>& code = blocks[id].instructions;
        for (std::size_t i = 0; i < function.parameters; ++i) {
            start[i].operands[1] = code.end()[-2].operands[i + 1];
        }
        code.resize(code.size() - 2);
        code.insert(code.end(), start.begin(), start.end());
    }
}

/// A loop reaches from the target of an edge that leads back to the last such edge. So an arm that
/// ends in `break` is still inside, and its lanes do not meet those of other rounds.
void find_loops(std::vector<Block>& blocks) {
    for (std::uint32_t id = 0; id < blocks.size(); ++id) {
        for (const std::uint32_t target : blocks[id].instructions.back().blocks) {
            blocks[target].loop_end = target <= id ? id : blocks[target].loop_end;
        }
    }
    // For each block, the first of the innermost loop that it is in but does not start.
    std::vector<std::uint32_t> around(blocks.size(), 0), open;
    for (std::uint32_t id = 0; id < blocks.size(); ++id) {
        while (!open.empty() && blocks[open.back()].loop_end < id) {
            open.pop_back();
        }
        around[id] = open.empty() ? 0 : open.back();
        if (blocks[id].loop_end != none) {
            for (const std::uint32_t outer : open) {
                blocks[outer].loop_end = std::max(blocks[outer].loop_end, blocks[id].loop_end);
            }
            open.push_back(id);
        }
    }
    for (std::uint32_t id = 0; id < blocks.size(); ++id) {
        const Instruction& last = blocks[id].instructions.back();
        if (std::ranges::any_of(last.blocks, [&](std::uint32_t to) { return around[to] > id; })) {
            throw Refusal{"a kernel cannot jump into the middle of a loop", last.line};
        }
    }
}

/// Only variables pass from round to round. clang starts a loop with a phi to construct an array.
void demote_loop_phis(Function& function) {
    for (Block& block : function.blocks) {
        for (std::size_t i = 0; block.loop_end != none && block.instructions[i].op == Opcode::phi;
             ++i) {
            const Instruction phi = block.instructions[i];
            const Operand variable{.slot = function.slots++};
            function.variables.push_back({variable.slot, phi.type});
            block.instructions[i] = {Opcode::load, "load", phi.type, phi.result, {variable}};
            for (std::size_t way = 0; way < phi.blocks.size(); ++way) {
                std::vector<Instruction>& before = function.blocks[phi.blocks[way]].instructions;
                before.insert(
                    before.end() - 1,
                    {Opcode::store, "store", phi.type, none, {variable, phi.operands[way]}});
            }
        }
    }
}

/// Most variables are parameters that nothing changes.
void forward_parameters(Function& function) {
    std::vector<std::uint32_t> others(function.slots);
    for (const Block& block : function.blocks) {
        for (const Instruction& each : block.instructions) {
            for (const Operand& operand : each.operands) {
                if (operand.slot != none && each.op != Opcode::load) {
                    ++others[operand.slot];
                }
            }
        }
    }
    std::vector<const Type*> types(function.slots);
    for (const Variable& variable : function.variables) {
        types[variable.slot] = variable.type;
    }
    // For a variable and for each load of it, the parameter.
    std::vector<std::uint32_t> same(function.slots, none);
    std::erase_if(function.blocks[0].instructions, [&](const Instruction& each) {
        const std::uint32_t to = each.op == Opcode::store ? each.operands[0].slot : none;
        const bool forwards = to != none && types[to] == each.type && others[to] == 1 &&
                              each.operands[1].slot < function.parameters;
        return forwards && (same[to] = each.operands[1].slot) != none;
    });
    for (Block& block : function.blocks) {
        for (Instruction& each : block.instructions) {
            const std::uint32_t from = each.op == Opcode::load ? each.operands[0].slot : none;
            if (from != none && types[from] && same[from] != none) {
                // A load as another type reads the same bits.
                each.op = Opcode::cast;
                each.name = "bitcast";
                each.operands[0] = {types[from], same[from]};
                same[each.result] = each.type == types[from] ? same[from] : none;
            }
            for (Operand& operand : each.operands) {
                if (operand.slot != none && same[operand.slot] != none) {
                    operand.slot = same[operand.slot];
                }
            }
        }
        std::erase_if(block.instructions, [&](const Instruction& each) {
            return each.result != none && same[each.result] != none;
        });
    }
    std::erase_if(function.variables,
                  [&](const Variable& each) { return same[each.slot] != none; });
}

void find_lifetimes(Function& function) {
    std::vector<Variable*> variables(function.slots);
    for (Variable& variable : function.variables) {
        variables[variable.slot] = &variable;
    }
    for (std::uint32_t id = 0; id < function.blocks.size(); ++id) {
        for (const Instruction& each : function.blocks[id].instructions) {
            for (const Operand& operand : each.operands) {
                if (Variable* used = operand.slot == none ? nullptr : variables[operand.slot]) {
                    used->first = std::min(used->first, id);
                    used->last = id;
                }
            }
        }
    }
}

} // namespace

void prepare(Function& function, std::uint32_t own) {
    loop_tail_calls(function, own);
    find_loops(function.blocks);
    demote_loop_phis(function);
    forward_parameters(function);
    find_lifetimes(function);
}

} // namespace kernlet::compiler::llvm
