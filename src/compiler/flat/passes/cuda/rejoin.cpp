// The driver has lanes that parted wait for each other only at a block that all their ways pass. So
// a `return` or a `break` in one arm would keep the others apart at the end of their `if`.

#include "compiler/flat/copier.hpp"
#include "compiler/flat/passes/cuda/passes.hpp"

namespace kernlet::compiler::flat {
namespace {

class Rejoiner final : public Copier {
  public:
    Rejoiner(const Code& from, Builder& to) : Copier(from, to) {
        const std::vector<BlockId> parted_at = find_joins();
        std::vector<BlockId> open;
        const auto nearest_from = [&](BlockId block) {
            while (!open.empty() && parted_at[open.back()] > block) {
                open.pop_back();
            }
            return open.empty() ? no_block : open.back();
        };
        for (BlockId id = from.blocks.size(); id-- > 0;) {
            next_join_[id] = nearest_from(id);
            if (parted_at[id] != no_block) {
                outer_join_[id] = nearest_from(id - 1);
                open.push_back(id);
            }
        }
    }

  private:
    /// For each block where lanes meet before a subgroup's operation, the first where they may
    /// part. No lane can wait for one that waits for it at a barrier.
    std::vector<BlockId> find_joins() const {
        std::vector<BlockId> parted_at(from.blocks.size(), no_block);
        std::vector<int> ways(from.blocks.size());
        BlockId end = 0, after_barrier = 0;
        for (const Node& node : from.nodes) {
            end = is_subgroup(node.op) ? std::max(end, node.block + 1) : end;
        }
        for (BlockId id = 0; id < end; ++id) {
            const Block& block = from.blocks[id];
            end = loops.latch[id] == no_block ? end : std::max(end, loops.latch[id] + 1);
            BlockId first = block.dominator;
            for (BlockId loop = loops.innermost[first];
                 loop != no_block && !loops.contains(loop, id); loop = loops.outer[loop]) {
                first = loop;
                ++ways[id];
            }
            parted_at[id] = ways[id] > 1 && first >= after_barrier ? first : no_block;
            after_barrier = block.barrier ? id + 1 : after_barrier;
            for (const Edge& edge : block.edges) {
                ++ways[edge.to];
            }
        }
        return parted_at;
    }

    Label& way_to(BlockId target, BlockId join) {
        return join < target ? detours_[join][target] : labels[target];
    }
    Label& target_of(BlockId id, const Edge& edge) override {
        return way_to(edge.to, next_join_[id]);
    }

    void copy_block(BlockId id) override {
        std::erase_if(detours_[id], [](const auto& each) { return each.second.edges.empty(); });
        if (!detours_[id].empty()) {
            meet_before(id);
        }
        Copier::copy_block(id);
    }

    void meet_before(BlockId join) {
        Label meeting;
        const auto arrive = [&](BlockId target, Label& label) {
            for (std::size_t i = 0; const Term& argument : to.place(label)) {
                to.add(variable(from.blocks[target].parameters[i++], argument));
            }
            to.jump(meeting, {to.uint(target)});
        };
        const auto arguments_for = [&](BlockId target) {
            Terms arguments;
            for (const Value parameter : from.blocks[target].parameters) {
                arguments.push_back(to.add(variable(parameter)));
            }
            return arguments;
        };
        for (auto& [target, label] : detours_[join]) {
            arrive(target, label);
        }
        if (!labels[join].edges.empty()) {
            arrive(join, labels[join]);
        }
        const Term goal = to.place(meeting)[0];
        // It keeps the driver from joining the ways in to the ways out.
        to.add(Op::lane_barrier, Type::none, {});
        for (const auto& [target, label] : detours_[join]) {
            Label next;
            to.branch(equal(goal, to.uint(target)), way_to(target, outer_join_[join]),
                      arguments_for(target), next, {});
            if (next.edges.empty()) {
                return;
            }
            to.place(next);
        }
        to.jump(labels[join], arguments_for(join));
    }

    /// For each block, the first join of the lanes in it, and for a join, the one after it.
    std::vector<BlockId> next_join_ = std::vector(from.blocks.size(), no_block),
                         outer_join_ = next_join_;
    /// For each join, the edges that would have passed it by, by their targets.
    std::vector<std::map<BlockId, Label>> detours_{from.blocks.size()};
};

} // namespace

void rejoin_lanes(Code& code) {
    if (Facts(code).subgroups) {
        rewrite_with<Rejoiner>(code);
        promote_variables(code);
        simplify(code);
    }
}

} // namespace kernlet::compiler::flat
