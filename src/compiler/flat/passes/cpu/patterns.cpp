#include "compiler/flat/passes/cpu/divergence.hpp"
#include "compiler/flat/passes/cpu/lane_operations.hpp"

namespace kernlet::compiler::flat {
namespace {

using Numbers = std::vector<std::uint64_t>;

/// Works out vectors in the first round of each loop, with one number for every unknown scalar.
struct Trial {
    static constexpr std::size_t most_nodes = 80;

    /// Empty if it cannot.
    const Numbers& of(Value value) {
        const auto [found, is_new] = known.try_emplace(value);
        return is_new && known.size() <= most_nodes ? found->second = work_out(code[value], value)
                                                    : found->second;
    }

    Numbers work_out(const Node& node, Value value) {
        if (!is_vector[value]) {
            return Numbers(code.lanes,
                           node.op == Op::constant ? node.bits : scalar & ones_of(node.type));
        }
        if (node.op == Op::parameter) {
            const std::vector<Value>& all = code.blocks[node.block].parameters;
            const Edge& edge = code.blocks[code.blocks[node.block].dominator].edges[0];
            return edge.to == node.block
                       ? of(edge.arguments[std::ranges::find(all, value) - all.begin()])
                       : Numbers();
        }
        Numbers lanes;
        for (std::uint32_t lane = 0; lane < code.lanes && is_pure(node.op) && !is_ambient(node.op);
             ++lane) {
            Numbers operands;
            for (const Value each : node.in) {
                if (of(each).empty()) {
                    return {};
                }
                operands.push_back(of(each)[lane]);
            }
            const auto own = node.op == Op::ramp ? std::uint32_t(operands[0] + lane * operands[1])
                                                 : compute(node, code[node.in[0]].type, operands);
            if (!own) {
                return {};
            }
            lanes.push_back(*own);
        }
        return lanes;
    }

    const Code& code;
    const std::vector<bool>& is_vector;
    std::uint64_t scalar;
    std::map<Value, Numbers> known{};
};

} // namespace

Numbers foresee_pattern(const Code& code, const std::vector<bool>& is_vector, Value index) {
    std::array patterns{Trial{code, is_vector, 64}.of(index),
                        Trial{code, is_vector, 192}.of(index)};
    for (Numbers& each : patterns) {
        for (std::size_t lane = each.size(); lane-- > 0;) {
            each[lane] = (each[lane] - each[0]) & ones_of(code[index].type);
        }
    }
    const Numbers& pattern = patterns[0];
    // Such as `i % n`, which may well break within a vector.
    const bool is_even = std::ranges::adjacent_find(pattern, [&](std::uint64_t a, std::uint64_t b) {
                             return b - a != pattern[1];
                         }) == pattern.end();
    return is_even || pattern != patterns[1] || std::ranges::max(pattern) > longest_step ? Numbers()
                                                                                         : pattern;
}

} // namespace kernlet::compiler::flat
