#include "compiler/flat/copier.hpp"
#include "compiler/flat/passes/cuda/passes.hpp"

namespace kernlet::compiler::flat {
namespace {

/// A thread has no more registers than this.
constexpr std::size_t most_elements = 255;

class ArrayLifter final : public Copier {
  public:
    using Copier::Copier;

  private:
    /// One of a loop's accesses to an element, and a store if there is any.
    using Elements = std::map<std::uint64_t, const Node*>;
    struct Lifted {
        Elements elements;
        /// The region that stands in for the array.
        std::uint32_t copy = 0;
    };

    /// Takes the arrays that no loop around this one has taken.
    void enter(BlockId header) {
        std::map<std::uint32_t, Elements> found;
        std::set<std::uint32_t> indexed;
        for (BlockId id = header; id <= loops.latch[header]; ++id) {
            for (const Value value : from.blocks[id].nodes) {
                const Node& node = from[value];
                if (!has_address(node.op) || from.region_of(node).kind != Region::Kind::thread) {
                    continue;
                }
                if (!from.has_fixed_address(node) || !from.is_constant(node.in[0], 1)) {
                    indexed.insert(node.access.region);
                }
                const Node*& known = found[node.access.region][node.access.offset];
                known = !known || node.op == Op::store ? &node : known;
            }
        }
        for (auto& [region, elements] : found) {
            if (!indexed.contains(region) && elements.size() <= most_elements &&
                !copy_of(region, header)) {
                to.code.regions.push_back(from.regions[region]);
                const std::uint32_t copy = to.code.regions.size() - 1;
                for (const auto& [offset, node] : elements) {
                    move(*node, region, copy);
                }
                lifted_[header][region] = {std::move(elements), copy};
            }
        }
    }

    std::optional<std::uint32_t> copy_of(std::uint32_t region, BlockId block) {
        for (BlockId loop = loops.innermost[block]; loop != no_block; loop = loops.outer[loop]) {
            if (lifted_[loop].contains(region)) {
                return lifted_[loop][region].copy;
            }
        }
        return std::nullopt;
    }

    void move(const Node& like, std::uint32_t source, std::uint32_t target) {
        const Type type = like.op == Op::store ? from[like.in[3]].type : like.type;
        Access access = like.access;
        access.region = source;
        const Term element = to.add(plain_access(type, access, to.uint(0)));
        access.region = target;
        to.add(plain_access(type, access, to.uint(0), element));
    }

    Terms translate(Value value) override {
        Node node = from[value];
        const auto copy =
            has_address(node.op) ? copy_of(node.access.region, node.block) : std::nullopt;
        if (!copy) {
            return Copier::translate(value);
        }
        node.in = values_of(operands_of(value));
        node.access.region = *copy;
        return to.add_several(std::move(node));
    }

    void copy_block(BlockId id) override {
        if (loops.latch[id] != no_block && !labels[id].edges.empty()) {
            const Terms passed = to.place(labels[id]);
            enter(id);
            to.jump(labels[id], passed);
        }
        Copier::copy_block(id);
        if (const BlockId loop = loops.innermost[id]; loop != no_block && loops.latch[loop] == id) {
            leave(loop);
        }
    }

    /// An edge from within `loop` first passes the stores of each loop that it leaves.
    Label& way_to(BlockId target, BlockId loop) {
        for (; loop != no_block && !loops.contains(loop, target); loop = loops.outer[loop]) {
            if (!lifted_[loop].empty()) {
                return exits_[loop][target];
            }
        }
        return labels[target];
    }

    Label& target_of(BlockId id, const Edge& edge) override {
        return way_to(edge.to, loops.innermost[id]);
    }

    void leave(BlockId loop) {
        for (auto& [target, label] : exits_[loop]) {
            if (label.edges.empty()) {
                continue;
            }
            const Terms passed = to.place(label);
            for (const auto& [region, lifted] : lifted_[loop]) {
                for (const auto& [offset, node] : lifted.elements) {
                    if (node->op == Op::store) {
                        move(*node, lifted.copy, region);
                    }
                }
            }
            to.jump(way_to(target, loops.outer[loop]), passed);
        }
    }

    // For each loop.
    std::vector<std::map<std::uint32_t, Lifted>> lifted_{from.blocks.size()};
    std::vector<std::map<BlockId, Label>> exits_{from.blocks.size()};
};

} // namespace

void lift_arrays(Code& code) {
    rewrite_with<ArrayLifter>(code);
    promote_variables(code);
    simplify(code);
}

} // namespace kernlet::compiler::flat
