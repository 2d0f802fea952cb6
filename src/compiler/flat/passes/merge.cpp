// After Simpson, "Value-Driven Redundancy Elimination": values count as equal until a round of
// numbering shows that they are not.

#include "compiler/flat/passes/passes.hpp"

#include <map>
#include <utility>

namespace kernlet::compiler::flat {
namespace {

/// For each value, the first that is always equal to it.
std::vector<Value> number_values(const Code& code) {
    std::vector<std::vector<Value>> passed(code.nodes.size());
    std::vector<Value> numbers(code.nodes.size());
    for (Value value = 1; value < code.nodes.size(); ++value) {
        numbers[value] = is_ambient(code[value].op) ? value : 0;
    }
    for (const Block& block : code.blocks) {
        for (const Edge& edge : block.edges) {
            for (std::size_t i = 0; i < edge.arguments.size(); ++i) {
                passed[code.blocks[edge.to].parameters[i]].push_back(edge.arguments[i]);
            }
        }
    }
    for (bool changed = true; std::exchange(changed, false);) {
        std::map<std::vector<std::uint64_t>, Value> first;
        const auto visit = [&](Value value) {
            const Node& node = code[value];
            const bool is_parameter = node.op == Op::parameter;
            Value number = value;
            if (is_pure(node.op)) {
                std::vector<std::uint64_t> key{std::uint64_t(node.op), std::uint64_t(node.type),
                                               is_parameter ? node.block : node.which};
                for (const Value in : is_parameter ? passed[value] : node.in) {
                    key.push_back(numbers[in]);
                }
                number = first.try_emplace(std::move(key), value).first->second;
            }
            changed |= std::exchange(numbers[value], number) != number;
        };
        for (const Block& block : code.blocks) {
            std::ranges::for_each(block.parameters, visit);
            std::ranges::for_each(block.nodes, visit);
        }
    }
    return numbers;
}

} // namespace

void merge_parameters(Code& code) {
    const std::vector<Value> numbers = number_values(code);
    const auto merge = [&](Value& value) {
        value = code[value].op == Op::parameter ? numbers[value] : value;
    };
    for (Block& block : code.blocks) {
        for (const Value value : block.nodes) {
            std::ranges::for_each(code.nodes[value].in, merge);
        }
        merge(block.condition);
        for (Edge& edge : block.edges) {
            std::ranges::for_each(edge.arguments, merge);
        }
    }
}

} // namespace kernlet::compiler::flat
