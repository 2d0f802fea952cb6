// Where lanes part at a branch, the vector runs its targets in order. A mask says which lanes are
// active, and the others wait for a later block with the arguments that they have for it.

#include "compiler/flat/copier.hpp"
#include "compiler/flat/passes/cpu/lane_operations.hpp"
#include "compiler/flat/passes/cpu/passes.hpp"

namespace kernlet::compiler::flat {
namespace {

/// In blocks. It keeps the search short.
constexpr BlockId farthest_known_mask = 200;

using VectorFunctions = std::map<std::string, std::shared_ptr<const Code>>;

void widen(Code& code, const Lanes& lanes, Library& library, VectorFunctions& functions);

class Widener final : public Copier {
  public:
    Widener(const Code& from, Builder& to, const Lanes& lanes, Library& library,
            VectorFunctions& functions)
        : Copier(from, to), lanes_(lanes), divergence_(from, lanes), library_(library),
          functions_(functions) {
        for (Value value = 1; value < from.nodes.size(); ++value) {
            if (from[value].op == Op::hold && parts_lanes(from[value], loops, divergence_.flows)) {
                holds_.emplace(from[value].which, value);
            }
        }
    }

  private:
    /// For each block that lanes wait for, their mask and then their arguments.
    using Waiting = std::map<BlockId, Terms>;

    Shape shape(Value value) const { return divergence_.shapes[value]; }
    const Flow& flow(BlockId id) const { return divergence_.flows[id]; }
    /// A value in every lane. One that is not varying is kept as its first lane's.
    Term wide(Value value) {
        return shape(value).varying ? read(value) : ramp(read(value), shape(value).step);
    }

    void begin() override {
        present_ = !from.name.empty() ? to.add({.op = Op::argument,
                                                .type = Type::boolean,
                                                .which = std::uint32_t(from.arguments.size() - 1)})
                   : lanes_.are_whole ? to.boolean(true)
                                      : less(ramp(to.uint(0), 1), to.input(present_lanes));
    }

    /// The blocks that lanes may wait for as the vector comes to `id`, and that one.
    std::vector<BlockId> awaited_at(BlockId id) const {
        std::vector<BlockId> blocks{id};
        for (const auto& [target, source] : flow(id).waiting) {
            blocks.push_back(target);
        }
        return blocks;
    }

    Terms arguments_for(BlockId id, const Waiting& waiting) {
        Terms arguments;
        for (const BlockId target : awaited_at(id)) {
            if (const auto known = waiting.find(target); known != waiting.end()) {
                arguments.insert(arguments.end(), known->second.begin(), known->second.end());
                continue;
            }
            arguments.push_back(to.boolean(false));
            for (const Value parameter : from.blocks[target].parameters) {
                arguments.push_back(to.constant(from[parameter].type, 0));
            }
        }
        return arguments;
    }

    void copy_block(BlockId id) override {
        const Block& block = from.blocks[id];
        if (labels[id].edges.empty()) {
            return;
        }
        const auto [first_hold, last_hold] = holds_.equal_range(id);
        if (first_hold != last_hold) {
            const Terms passed = to.place(labels[id]);
            for (auto hold = first_hold; hold != last_hold; ++hold) {
                to.add(variable(hold->second, to.constant(from[hold->second].type, 0)));
            }
            to.jump(labels[id], passed);
        }
        const Terms passed = place_block(id);
        waiting_.clear();
        auto next = passed.begin();
        for (const BlockId target : id == 0 ? std::vector<BlockId>() : awaited_at(id)) {
            const auto first =
                std::exchange(next, next + 1 + from.blocks[target].parameters.size());
            waiting_[target] = Terms(first, next);
        }
        define_parameters(id, std::span(waiting_[id]).last(block.parameters.size()));
        mask_ = id == 0 ? present_ : known_mask(id).value_or(waiting_[id][0]);
        masks_[id] = {mask_, to.block()};
        waiting_.erase(id);
        if (flow(id).tested) {
            Label needed;
            const BlockId skip = flow(id).next();
            to.branch(any(mask_), needed, {}, labels[skip], arguments_for(skip, waiting_));
            to.place(needed);
        }
        copy_nodes(id);
        copy_branch(id);
    }

    /// The mask of an earlier block, if just the lanes that ran that one come to `id`.
    std::optional<Term> known_mask(BlockId id) const {
        if (flow(id).waiting.empty()) {
            return present_;
        }
        BlockId earlier = from.blocks[id].dominator;
        while (loops.innermost[earlier] != no_block &&
               !loops.contains(loops.innermost[earlier], id)) {
            earlier = loops.innermost[earlier] - 1;
        }
        bool all_come = loops.latch[id] == no_block && id - earlier <= farthest_known_mask &&
                        to.follows(masks_[earlier].block);
        for (BlockId between = earlier; all_come && between < id; ++between) {
            all_come = std::ranges::all_of(from.blocks[between].edges, [&](const Edge& edge) {
                return edge.to > earlier && edge.to <= id;
            });
        }
        return all_come ? std::optional(masks_[earlier].term) : std::nullopt;
    }

    /// Has the lanes in `mask` wait for an edge's target.
    void send(Waiting& waiting, const Edge& edge, Term mask) {
        Terms sent{mask};
        for (std::size_t i = 0; i < edge.arguments.size(); ++i) {
            const bool varying = shape(from.blocks[edge.to].parameters[i]).varying;
            sent.push_back(varying ? wide(edge.arguments[i]) : read(edge.arguments[i]));
        }
        if (const auto earlier = waiting.find(edge.to);
            earlier != waiting.end() && earlier->second[0].constant() != 0) {
            sent[0] = earlier->second[0] | mask;
            for (std::size_t i = 1; i < sent.size(); ++i) {
                sent[i] = select(mask, sent[i], earlier->second[i]);
            }
        }
        waiting[edge.to] = std::move(sent);
    }

    void copy_branch(BlockId id) override {
        const Block& block = from.blocks[id];
        if (block.barrier) {
            to.barrier();
        }
        if (block.edges.empty()) {
            return;
        }
        if (block.edges.size() == 2 && shape(block.condition).varying) {
            return part(id, read(block.condition));
        }
        std::vector<std::pair<BlockId, Terms>> ways;
        for (const Edge& edge : block.edges) {
            Waiting waiting = waiting_;
            send(waiting, edge, mask_);
            ways.emplace_back(flow(id).next(edge.to),
                              arguments_for(flow(id).next(edge.to), waiting));
        }
        if (ways.size() == 1) {
            return to.jump(labels[ways[0].first], ways[0].second);
        }
        to.branch(read(block.condition), labels[ways[0].first], ways[0].second,
                  labels[ways[1].first], ways[1].second, block.expected);
    }

    void part(BlockId id, Term condition) {
        const auto& edges = from.blocks[id].edges;
        send(waiting_, edges[0], mask_ & condition);
        send(waiting_, edges[1], mask_ & !condition);
        const auto [early, late] = std::minmax(edges[0].to, edges[1].to);
        const BlockId next = flow(id).next(early <= id ? late : early);
        if (early > id) {
            return to.jump(labels[next], arguments_for(next, waiting_));
        }
        const Terms again = arguments_for(early, waiting_);
        to.branch(any(waiting_[early][0]), labels[early], again, labels[next],
                  arguments_for(next, waiting_));
    }

    Term input(std::uint32_t which) {
        // A function knows only of the lanes of its subgroup.
        if (!from.name.empty()) {
            return to.uint(0);
        }
        const Extent& size = lanes_.group_size;
        const std::size_t axis = which % 3;
        if (which >= group_id || lanes_.axis || size[axis] == 1) {
            return to.input(which);
        }
        const Term index = ramp(to.input(local_index), 1) /
                           double((axis > 0 ? size[0] : 1) * (axis > 1 ? size[1] : 1));
        const Term local = apply(Op::remainder, index, to.uint(size[axis]));
        return which >= local_id ? local : to.input(group_id + axis) * double(size[axis]) + local;
    }

    Terms translate(Value value) override {
        const Node& node = from[value];
        if (node.op == Op::input) {
            return {input(node.which)};
        }
        if (node.op == Op::hold && parts_lanes(node, loops, divergence_.flows)) {
            const Term kept = select(mask_, wide(node.in[0]), to.add(variable(value)));
            to.add(variable(value, kept));
            return {kept};
        }
        if (node.op == Op::lane && !shape(node.in[0]).varying) {
            return {read(node.in[0]) + read(node.in[1]) * shape(node.in[0]).step};
        }
        if (node.op != Op::result && node.op != Op::lane && !is_subgroup(node.op) &&
            !shape(value).varying) {
            return Copier::translate(value);
        }
        Terms x;
        std::ranges::transform(node.in, std::back_inserter(x), [&](Value in) { return wide(in); });
        if (is_subgroup(node.op)) {
            const bool reads_one = node.op == Op::shuffle && shape(node.in[1]).is_uniform();
            return {node.op == Op::shuffle && shape(node.in[0]).is_uniform() ? x[0]
                    : reads_one                                              ? lane(x[0], x[1])
                                : among_lanes(library_, from, node, x, mask_, known_lanes_)};
        }
        if (is_division(node.op) && !is_float(node.type) && !x[1].constant()) {
            const bool steps = !shape(node.in[0]).varying && shape(node.in[1]).is_uniform();
            return {divide_lanes(node.op, x[0], x[1],
                                 steps ? std::optional(shape(node.in[0]).step) : std::nullopt)};
        }
        if (node.op == Op::load || node.op == Op::store) {
            return access(node, x);
        }
        if (node.op == Op::call) {
            return call(node, x);
        }
        if (!is_guarded(node.op)) {
            return copy(value, x);
        }
        const Terms zeros(node.type != Type::none, to.constant(node.type, 0));
        return for_each_lane(mask_ & x[0], zeros, [&](const Terms& last, Term position) {
            Terms own{to.boolean(true)};
            for (const Value in : std::span(node.in).subspan(1)) {
                own.push_back(shape(in).varying     ? lane(read(in), position)
                              : shape(in).step == 0 ? read(in)
                                                    : read(in) + position * shape(in).step);
            }
            const Term result = copy(value, own)[0];
            return last.empty() ? last : Terms{with_lane(last[0], position, result)};
        });
    }

    Terms access(Node node, Terms x) {
        const Region::Kind kind = from.region_of(node).kind;
        if (kind == Region::Kind::thread) {
            node.access.offset *= lanes_.count;
            node.access.stride *= lanes_.count;
            const Term inner = x[2] * lanes_.count;
            x[2] = shape(node.in[2]).is_uniform() ? ramp(inner, node.access.bytes)
                                                  : inner + ramp(to.uint(0), node.access.bytes);
        } else if (kind == Region::Kind::anywhere) {
            x[0] = x[0] & mask_;
        }
        x.insert(x.begin() + 3, mask_);
        node.op = node.op == Op::load ? Op::gather : Op::scatter;
        node.in = values_of(x);
        return to.add_several(std::move(node));
    }

    /// The function's form for vectors takes the mask last.
    Terms call(Node node, Terms x) {
        std::string name = node.callee->name + '_';
        std::vector<Argument> arguments = node.callee->arguments;
        for (std::size_t i = 0; i < arguments.size(); ++i) {
            arguments[i].is_vector = !shape(node.in[i + 1]).is_uniform();
            name += arguments[i].is_vector ? 'v' : 's';
        }
        if (!functions_.contains(name)) {
            Code function = *node.callee;
            function.name = name;
            function.arguments = arguments;
            function.arguments.push_back({Type::boolean, true});
            for (Argument& result : function.results) {
                result.is_vector = true;
            }
            widen(function, {.count = lanes_.count, .group_size = {lanes_.count, 1, 1}}, library_,
                  functions_);
            functions_[name] = std::make_shared<const Code>(std::move(function));
        }
        const Term guard = x[0];
        const bool parts = shape(node.in[0]).varying;
        x.push_back(mask_ & guard);
        x[0] = parts ? any(x.back()) : guard;
        node.callee = functions_[name];
        node.in = values_of(x);
        Terms results = to.add_several(node);
        for (Term& result : results) {
            result =
                node.type != Type::none && parts ? select(guard, result, like(result, 0)) : result;
        }
        return results;
    }

    const Lanes& lanes_;
    const Divergence divergence_;
    Library& library_;
    VectorFunctions& functions_;
    /// By the headers of their loops.
    std::multimap<BlockId, Value> holds_;
    Term present_, mask_;
    std::vector<Copy> masks_{from.blocks.size()};
    Waiting waiting_;
    KnownLanes known_lanes_;
};

void widen(Code& code, const Lanes& lanes, Library& library, VectorFunctions& functions) {
    hold_loop_values(code);
    code.lanes = lanes.count;
    for (Region& region : code.regions) {
        region.size *= region.kind == Region::Kind::thread ? lanes.count : 1;
    }
    rewrite_with<Widener>(code, lanes, library, functions);
    promote_variables(code);
    simplify(code);
}

} // namespace

void run_across_lanes(Code& code, const Lanes& lanes, Library& library) {
    VectorFunctions functions;
    widen(code, lanes, library, functions);
}

} // namespace kernlet::compiler::flat
