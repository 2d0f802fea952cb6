// After Braun and others, "Simple and Efficient Construction of Static Single Assignment Form".

#include "compiler/flat/passes/passes.hpp"

#include <algorithm>
#include <map>
#include <unordered_map>

namespace kernlet::compiler::flat {
namespace {

class Promoter {
  public:
    explicit Promoter(Code& code) : code_(code), loops_(code), edges_to_(code.blocks.size()) {
        for (BlockId block = 0; block < code.blocks.size(); ++block) {
            for (Edge& edge : code.blocks[block].edges) {
                edges_to_[edge.to].emplace_back(block, &edge);
            }
        }
    }

    void run() {
        std::vector<bool> stays(code_.regions.size());
        for (const Node& node : code_.nodes) {
            if (has_address(node.op) &&
                (code_.region_of(node).kind != Region::Kind::thread ||
                 (node.op != Op::load && node.op != Op::store) || !code_.has_fixed_address(node) ||
                 !code_.is_constant(node.in[0], 1))) {
                stays[node.access.region] = true;
            }
        }
        std::vector<std::pair<Value, Slot*>> first_loads;
        for (BlockId block = 0; block < code_.blocks.size(); ++block) {
            for (const Value value : code_.blocks[block].nodes) {
                Node& node = code_.nodes[value];
                if (!has_address(node.op) || stays[node.access.region]) {
                    continue;
                }
                Slot& slot = slots_[{node.access.region, node.access.offset}];
                if (node.op == Op::store) {
                    become(node, slot.stored[block] = node.in[3]);
                } else if (slot.stored.contains(block)) {
                    become(node, slot.stored[block]);
                } else {
                    slot.type = node.type;
                    first_loads.emplace_back(value, &slot);
                }
            }
        }
        for (const auto& [load, slot] : first_loads) {
            const Value value = at_start(*slot, code_[load].block);
            become(code_.nodes[load], value);
        }
    }

  private:
    /// One scalar of a variable.
    struct Slot {
        Type type = Type::none;
        /// What the blocks that write it leave there, and what blocks find there.
        std::map<BlockId, Value> stored;
        std::unordered_map<BlockId, Value> found;
    };

    void become(Node& node, Value value) const {
        node = {.op = Op::copy, .type = code_[value].type, .in = {value}, .block = node.block};
    }

    Value add(Op op, Type type, BlockId block) {
        code_.nodes.push_back({.op = op, .type = type, .block = block});
        return code_.nodes.size() - 1;
    }

    Value at_end(Slot& slot, BlockId block) {
        const auto stored = slot.stored.find(block);
        return stored != slot.stored.end() ? stored->second : at_start(slot, block);
    }

    Value at_start(Slot& slot, BlockId block) {
        if (const auto known = slot.found.find(block); known != slot.found.end()) {
            return known->second;
        }
        if (block == 0) {
            return slot.found[block] = add(Op::constant, slot.type, 0);
        }
        // Every way from the dominator to here lies between them, or in the loop that starts here.
        const BlockId dominator = code_.blocks[block].dominator;
        const BlockId end = loops_.latch[block] == no_block ? block : loops_.latch[block] + 1;
        const auto next_store = slot.stored.upper_bound(dominator);
        if (edges_to_[block].size() == 1 || next_store == slot.stored.end() ||
            next_store->first >= end) {
            const Value value = at_end(slot, dominator);
            return slot.found[block] = value;
        }
        const Value parameter = slot.found[block] = add(Op::parameter, slot.type, block);
        code_.blocks[block].parameters.push_back(parameter);
        for (const auto& [from, edge] : edges_to_[block]) {
            edge->arguments.push_back(at_end(slot, from));
        }
        return parameter;
    }

    Code& code_;
    Loops loops_;
    std::vector<std::vector<std::pair<BlockId, Edge*>>> edges_to_;
    std::map<std::pair<std::uint32_t, std::uint64_t>, Slot> slots_;
};

} // namespace

void promote_variables(Code& code) { Promoter(code).run(); }

} // namespace kernlet::compiler::flat
