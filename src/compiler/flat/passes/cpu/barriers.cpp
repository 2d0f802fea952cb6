// Each call of the function enters at a *resume point*: the start, or just after a barrier. A loop
// that holds a barrier is dissolved, and its header is a resume point too. So only the test for the
// resume point loops round barriers, and the code keeps its rules.

#include "compiler/flat/copier.hpp"
#include "compiler/flat/passes/cpu/passes.hpp"
#include "compiler/flat/passes/kept.hpp"

namespace kernlet::compiler::flat {
namespace {

class Splitter final : public Copier {
  public:
    Splitter(const Code& from, Builder& to, std::uint32_t vectors)
        : Copier(from, to), vectors_(vectors), kept_(from, to.code, Region::Kind::group) {
        for (BlockId id = 0; id < from.blocks.size(); ++id) {
            for (BlockId loop = loops.innermost[id]; from.blocks[id].barrier && loop != no_block;
                 loop = loops.outer[loop]) {
                dissolved_[loop];
            }
            if (from.blocks[id].barrier) {
                after_barrier_[id];
            }
        }
        for (Region& region : to.code.regions) {
            if (region.kind == Region::Kind::thread) {
                region.kind = Region::Kind::group;
                region.size = round_up(region.size, 64) * vectors;
            }
        }
    }

    void split() {
        run();
        to.jump(leave_, {to.uint(ended)});
        if (!again_.edges.empty()) {
            to.jump(dispatch_, to.place(again_));
        }
        to.add(Op::result, Type::none, to.place(leave_));
        to.code.regions[kept_.region].size = kept_.size() * vectors_;
        for (Node& node : to.code.nodes) {
            if (has_address(node.op) && node.access.region == kept_.region) {
                node.access.stride = kept_.size();
            }
        }
    }

  private:
    Term vector_number() { return to.add({.op = Op::argument, .type = Type::u32, .which = 1}); }
    static std::uint32_t point_after(BlockId barrier) { return 2 * barrier + 1; }
    static std::uint32_t point_at(BlockId header) { return 2 * header; }

    void begin() override {
        to.jump(dispatch_, {to.add({.op = Op::argument, .type = Type::u32})});
        const Term point = to.place_header(dispatch_, true)[0];
        const auto go_if = [&](std::uint32_t number, Label& target) {
            Label next;
            to.branch(equal(point, to.uint(number)), target, {}, next, {});
            to.place(next);
        };
        for (auto& [barrier, label] : after_barrier_) {
            go_if(point_after(barrier), label);
        }
        for (auto& [header, label] : dissolved_) {
            go_if(point_at(header), label);
        }
    }

    Node kept(Value value, std::optional<Term> stored = {}) {
        return kept_.access(value, vector_number(), stored);
    }

    /// Whether a value is quicker to compute again than to keep.
    bool is_at_hand(Value value, int depth = 2) const {
        const Node& node = from[value];
        return is_ambient(node.op) ||
               (depth > 0 && node.op >= Op::add && is_quick(node.op) &&
                std::ranges::all_of(node.in, [&](Value in) { return is_at_hand(in, depth - 1); }));
    }

    Term recall(Value value) override {
        if (from[value].op == Op::ramp || is_at_hand(value)) {
            return copy(value, operands_of(value))[0];
        }
        if (stored_.insert(value).second) {
            to.append(copies[value].block, kept(value, copies[value].term));
        }
        copies[value] = {to.add(kept(value)), to.block()};
        return copies[value].term;
    }

    Terms translate(Value value) override {
        const Node& node = from[value];
        Terms x = operands_of(value);
        if (!names_region(node.op) || from.region_of(node).kind != Region::Kind::thread) {
            return copy(value, x);
        }
        const Term own =
            convert(Type::u64, vector_number()) * double(round_up(from.region_of(node).size, 64));
        if (node.op == Op::start) {
            return {copy(value, x)[0] + own};
        }
        x[2] = convert(Type::u64, x[2]) + own;
        return copy(value, x);
    }

    void copy_block(BlockId id) override {
        const Block& block = from.blocks[id];
        if (!dissolved_.contains(id)) {
            if (loops.latch[id] != no_block) {
                recall_before_loop(id);
            }
            return Copier::copy_block(id);
        }
        to.place(dissolved_[id]);
        Terms passed;
        for (const Value parameter : block.parameters) {
            passed.push_back(to.add(kept(parameter)));
        }
        to.jump(labels[id], passed);
        to.call = block.call;
        define_parameters(id, to.place(labels[id]));
        copy_nodes(id);
        copy_branch(id);
    }

    void recall_before_loop(BlockId header) {
        if (loops.outer[header] != no_block && !dissolved_.contains(loops.outer[header])) {
            return;
        }
        const Terms passed = to.place(labels[header]);
        for (BlockId id = header; id <= loops.latch[header]; ++id) {
            for (const Value value : from.blocks[id].nodes) {
                for (const Value in : from[value].in) {
                    if (from[in].block < header && from[in].count == 1) {
                        read(in);
                    }
                }
            }
        }
        to.jump(labels[header], passed);
    }

    void copy_branch(BlockId id) override {
        const Block& block = from.blocks[id];
        if (block.barrier) {
            to.jump(leave_, {to.uint(point_after(id))});
            to.place(after_barrier_[id]);
        }
        const auto goes_back = [&](const Edge& edge) {
            return edge.to <= id && dissolved_.contains(edge.to);
        };
        const auto back = std::ranges::find_if(block.edges, goes_back);
        if (back == block.edges.end()) {
            return block.barrier ? follow(id, block.edges[0]) : Copier::copy_branch(id);
        }
        if (block.edges.size() == 2) {
            const bool first = back == block.edges.begin();
            const Term condition = read(block.condition);
            Label stays;
            to.branch(first ? condition : !condition, stays, {}, labels[block.edges[first].to],
                      read(block.edges[first].arguments));
            to.place(stays);
        }
        for (std::size_t i = 0; const Term& argument : read(back->arguments)) {
            to.add(kept(from.blocks[back->to].parameters[i++], argument));
        }
        to.jump(again_, {to.uint(point_at(back->to))});
    }

    const std::uint32_t vectors_;
    Kept kept_;
    std::set<Value> stored_;
    std::map<BlockId, Label> after_barrier_, dissolved_;
    Label dispatch_, again_, leave_;
};

} // namespace

void split_at_barriers(Code& code, std::uint32_t vectors) {
    const Code old = take(code);
    code.name = "turn";
    code.arguments = {{Type::u32}, {Type::u32}};
    Builder builder(code);
    Splitter(old, builder, vectors).split();
    simplify(code);
}

} // namespace kernlet::compiler::flat
