#include "compiler/flat/tiles/foresight.hpp"

#include <utility>

namespace kernlet::compiler::flat {

Foresight::Foresight(const Code& code, BlockId header, const std::vector<bool>& can_foresee,
                     std::span<const Term> parameters, Builder& to,
                     std::function<Term(Value)> before)
    : code_(code), header_(header), can_foresee_(can_foresee), to_(to), before_(std::move(before)) {
    for (auto next = parameters.begin(); const Value parameter : code.blocks[header].parameters) {
        if (can_foresee[parameter]) {
            known_[parameter] = {*next++};
        }
    }
}

const Terms& Foresight::results_of(Value value) {
    if (const auto known = known_.find(value); known != known_.end()) {
        return known->second;
    }
    Node node = code_[value];
    if (node.block < header_) {
        return known_[value] = {before_(value)};
    }
    if (node.op == Op::extract) {
        const Term result = results_of(node.in[0]).at(node.which);
        return known_[value] = {result};
    }
    node.in = flat::values_of(values_of(node.in));
    return known_[value] = to_.add_several(std::move(node));
}

Terms Foresight::values_of(std::span<const Value> values) {
    Terms terms;
    for (const Value value : values) {
        terms.push_back(value_of(value));
    }
    return terms;
}

Term Foresight::may_take(BlockId block, BlockId next) {
    Term may = to_.boolean(true);
    for (;; next = std::exchange(block, code_.blocks[block].dominator)) {
        const Block& here = code_.blocks[block];
        // A branch decides whether a block runs only if no other way leads there.
        std::size_t ways = 0;
        for (BlockId id = block; next != no_block && id < std::max(next, block + 1); ++id) {
            ways += std::ranges::count(code_.blocks[id].edges, next, &Edge::to);
        }
        if (const auto edge = std::ranges::find(here.edges, next, &Edge::to);
            here.edges.size() == 2 && edge != here.edges.end() && ways == 1 &&
            can_foresee_[here.condition]) {
            const Term condition = value_of(here.condition);
            may = may & (edge == here.edges.begin() ? condition : !condition);
        }
        if (block == header_) {
            return may;
        }
    }
}

Terms Foresight::next_parameters(const Edge& back) {
    Terms next;
    for (std::size_t i = 0; i < back.arguments.size(); ++i) {
        if (can_foresee_[code_.blocks[header_].parameters[i]]) {
            next.push_back(value_of(back.arguments[i]));
        }
    }
    return next;
}

} // namespace kernlet::compiler::flat
