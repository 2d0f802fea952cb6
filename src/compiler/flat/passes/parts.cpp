// Each part is a function of the block at which to enter it, and gives the block at which to go on.

#include "compiler/flat/copier.hpp"
#include "compiler/flat/facts.hpp"
#include "compiler/flat/passes/kept.hpp"
#include "compiler/flat/passes/passes.hpp"

#include <fmt/format.h>

namespace kernlet::compiler::flat {
namespace {

/// In nodes. Compilers' times start to grow faster than a function's length below the first.
constexpr std::size_t longest_whole = 5000, part_length = 1500;

class BlockCutter final : public Copier {
  public:
    using Copier::Copier;

  private:
    Terms translate(Value value) override {
        if (to.code.blocks.back().nodes.size() >= part_length / 4 && !is_ambient(from[value].op)) {
            to.cut();
        }
        return Copier::translate(value);
    }
};

/// Where the parts start, and what passes between them.
struct Plan {
    Plan(const Code& code, bool cuts_loops)
        : is_entry(code.blocks.size()), is_kept(code.nodes.size()) {
        const Loops loops(code);
        std::vector<std::size_t> before{0};
        for (const Block& block : code.blocks) {
            before.push_back(before.back() + block.nodes.size() + block.parameters.size() + 1);
        }
        for (BlockId id = 0; id < code.blocks.size(); ++id) {
            const BlockId loop = loops.around(id);
            const bool in_whole_loop =
                loop != no_block &&
                (!cuts_loops || before[loops.latch[loop] + 1] - before[loop] <= part_length);
            if (id == 0 || (before[id] - before[starts.back()] >= part_length && !in_whole_loop)) {
                starts.push_back(id);
            }
            part_of.push_back(starts.size() - 1);
        }
        starts.push_back(code.blocks.size());
        is_entry[0] = true;
        for (BlockId id = 0; id < code.blocks.size(); ++id) {
            for (const Edge& edge : code.blocks[id].edges) {
                is_entry[edge.to] = is_entry[edge.to] || part_of[edge.to] != part_of[id];
            }
        }
        for (BlockId id = 0, entry = 0; id < code.blocks.size(); ++id) {
            entry = is_entry[id] ? id : entry;
            for_each_operand(code, code.blocks[id], [&](Value value) {
                is_kept[value] = is_kept[value] || code[value].block < entry;
            });
        }
    }

    std::vector<BlockId> starts;
    std::vector<std::size_t> part_of;
    std::vector<bool> is_entry, is_kept;
};

class PartWriter final : public Copier {
  public:
    PartWriter(const Code& from, Builder& to, const Plan& plan, Kept& kept)
        : Copier(from, to), plan_(plan), kept_(kept) {}

    void write(BlockId first, BlockId end) {
        define_ambient();
        const Term point = to.add(
            {.op = Op::argument, .type = Type::u32, .which = std::uint32_t(from.arguments.size())});
        std::map<BlockId, Label> entries;
        for (BlockId id = end; id-- > first;) {
            if (plan_.is_entry[id]) {
                Label next;
                to.branch(equal(point, to.uint(id)), entries[id], {}, next, {});
                to.place(next);
            }
        }
        to.jump(leave_, {to.uint(ended)});
        for (BlockId id = first; id < end; ++id) {
            if (plan_.is_entry[id]) {
                to.place(entries[id]);
                Terms passed;
                for (const Value parameter : from.blocks[id].parameters) {
                    passed.push_back(to.add(kept_.access(parameter, to.uint(0))));
                }
                to.jump(labels[id], passed);
            }
            to.call = from.blocks[id].call;
            define_parameters(id, loops.latch[id] < end
                                      ? to.place_header(labels[id], from.blocks[id].stays_rolled)
                                      : to.place(labels[id]));
            copy_nodes(id);
            const auto keep = [&](Value value) {
                if (plan_.is_kept[value] && from[value].count == 1) {
                    to.add(kept_.access(value, to.uint(0), read(value)));
                }
            };
            std::ranges::for_each(from.blocks[id].parameters, keep);
            std::ranges::for_each(from.blocks[id].nodes, keep);
            leave_or_branch(id);
        }
        to.add(Op::result, Type::none, to.place(leave_));
    }

  private:
    Term recall(Value value) override {
        copies[value] = {to.add(kept_.access(value, to.uint(0))), to.block()};
        return copies[value].term;
    }

    void leave_or_branch(BlockId id) {
        const Block& block = from.blocks[id];
        const auto leaves = [&](const Edge& edge) {
            return plan_.part_of[edge.to] != plan_.part_of[id];
        };
        if (block.edges.empty()) {
            return to.jump(leave_, {to.uint(ended)});
        }
        std::array<Label, 2> exits;
        std::array<Terms, 2> passed;
        std::array<Label*, 2> targets{};
        for (std::size_t side = 0; side < block.edges.size(); ++side) {
            passed[side] = leaves(block.edges[side]) ? Terms() : read(block.edges[side].arguments);
            targets[side] =
                leaves(block.edges[side]) ? &exits[side] : &labels[block.edges[side].to];
        }
        block.edges.size() == 1 ? to.jump(*targets[0], passed[0])
                                : to.branch(read(block.condition), *targets[0], passed[0],
                                            *targets[1], passed[1], block.expected);
        for (std::size_t side = 0; side < 2; ++side) {
            if (!exits[side].edges.empty()) {
                const Edge& edge = block.edges[side];
                to.place(exits[side]);
                for (std::size_t i = 0; const Term& argument : read(edge.arguments)) {
                    to.add(
                        kept_.access(from.blocks[edge.to].parameters[i++], to.uint(0), argument));
                }
                to.jump(leave_, {to.uint(edge.to)});
            }
        }
    }

    const Plan& plan_;
    Kept& kept_;
    Label leave_;
};

} // namespace

void cut_into_parts(Code& code, Target target) {
    const bool on_cpu = target == Target::cpu;
    if (code.nodes.size() <= longest_whole) {
        return;
    }
    if (!on_cpu) {
        if (const Facts facts(code); facts.barriers || facts.subgroups) {
            return;
        }
    }
    rewrite_with<BlockCutter>(code);
    const Plan plan(code, on_cpu);
    if (plan.starts.size() - 1 < (on_cpu ? 2 : 4)) {
        return;
    }
    // On cpu a group's memory is one host thread's, and outlives a function.
    const Region::Kind own = on_cpu ? Region::Kind::group : Region::Kind::thread;
    for (Region& region : code.regions) {
        region.kind = region.kind == Region::Kind::thread ? own : region.kind;
    }
    const Code whole = take(code);
    Kept kept(whole, code, own);
    std::vector<Code> parts;
    for (std::size_t i = 0; i + 1 < plan.starts.size(); ++i) {
        Code& part = parts.emplace_back(Outline(code));
        part.name = fmt::format("part{}", i);
        part.is_part = true;
        part.arguments.push_back({Type::u32});
        part.results = {{Type::u32}};
        Builder builder(part);
        PartWriter(whole, builder, plan, kept).write(plan.starts[i], plan.starts[i + 1]);
        simplify(part);
    }
    code.regions[kept.region].size = kept.size();

    Builder to(code);
    Terms operands{to.boolean(true)};
    for (std::uint32_t i = 0; i < code.arguments.size(); ++i) {
        operands.push_back(
            to.add({.op = Op::argument, .type = code.arguments[i].type, .which = i}));
    }
    const auto run_in_order = [&](const Terms& first) {
        Term point = first[0];
        for (std::size_t i = 0; i < parts.size(); ++i) {
            Node call{.op = Op::call,
                      .type = Type::u32,
                      .in = values_of(operands),
                      .callee = std::make_shared<const Code>(std::move(parts[i]))};
            call.in.push_back(point.value);
            point = to.choose(
                less(point - plan.starts[i], to.uint(plan.starts[i + 1] - plan.starts[i])),
                [&] { return Terms{to.add(call)}; }, [&] { return Terms{point}; })[0];
        }
        return Terms{point, !equal(point, to.uint(ended))};
    };
    on_cpu ? to.loop({to.uint(0)}, run_in_order, true) : run_in_order({to.uint(0)});
}

} // namespace kernlet::compiler::flat
