#include "compiler/flat/copier.hpp"
#include "compiler/flat/passes/cuda/passes.hpp"
#include "core/execution.hpp"

namespace kernlet::compiler::flat {
namespace {

using execution::Grid;

/// Copies the kernel for one group. With `groups`, it is one of many that its block runs.
void run_group(Builder& to, const Code& kernel, const Terms& group, const Terms& groups = {}) {
    const Extent& size = kernel.group_size;
    const auto local = [&](std::uint32_t axis) {
        return size[axis] == 1 ? to.uint(0) : to.input(local_id + axis);
    };
    include(to, kernel, [&](Builder&, const Node& node, const Terms&) -> std::optional<Terms> {
        const std::uint32_t axis = node.which % 3;
        switch (node.op == Op::input ? node.which - axis : ~0U) {
        case global_id: return Terms{group[axis] * double(size[axis]) + local(axis)};
        case group_id: return Terms{group[axis]};
        case group_count: return groups.empty() ? std::nullopt : std::optional(Terms{groups[axis]});
        case local_index:
            return Terms{local(0) + double(size[0]) * (local(1) + double(size[1]) * local(2))};
        default: return std::nullopt;
        }
    });
}

class BarrierCounter final : public Copier {
  public:
    using Copier::Copier;

  private:
    void copy_branch(BlockId id) override {
        if (!from.blocks[id].barrier) {
            return Copier::copy_branch(id);
        }
        to.add(Op::meet, Type::boolean, {to.boolean(true)});
        follow(id, from.blocks[id].edges[0]);
    }
};

void run_many_groups(Builder& to, Code kernel) {
    const Facts facts(kernel);
    rewrite_with<BarrierCounter>(kernel);
    const Term indirect = to.from_launch(Type::u64, offsetof(Grid, indirect));
    Terms groups;
    for (std::uint32_t axis = 0; axis < 3; ++axis) {
        const Term stored = to.add({.op = Op::load,
                                    .type = Type::u32,
                                    .in = values_of({!is_zero(indirect), to.uint(0), indirect}),
                                    .access = {.region = to.region(Region::Kind::anywhere, true),
                                               .bytes = 4,
                                               .alignment = 4,
                                               .offset = 4ULL * axis}});
        groups.push_back(select(is_zero(indirect), to.input(group_count + axis), stored));
    }
    const auto wide = [](Term each) { return convert(Type::u64, each); };
    const Term columns = wide(groups[0]), rows = wide(groups[1]) * wide(groups[2]);
    const Term count =
        select(is_zero(apply(Op::high_product, rows, columns)), rows * columns, like(rows, -1));
    const auto round = [&](const Terms& at) {
        const auto in_rows = [&] {
            const Term row = at[0] / columns, slice = row / wide(groups[1]);
            return Terms{convert(Type::u32, at[0] - row * columns),
                         convert(Type::u32, row - slice * wide(groups[1])),
                         convert(Type::u32, slice)};
        };
        run_group(to, kernel,
                  to.choose(
                      equal(rows, like(rows, 1)),
                      [&] {
                          return Terms{convert(Type::u32, at[0]), to.uint(0), to.uint(0)};
                      },
                      in_rows),
                  groups);
        // A thread that has ended attends the others' barriers until they have ended too.
        if (facts.barriers || facts.subgroups) {
            to.loop(
                {},
                [&](const Terms&) {
                    return Terms{to.add(Op::meet, Type::boolean, {to.boolean(false)})};
                },
                true);
        }
        const Term next = at[0] + wide(to.input(block_count));
        return Terms{next, less(next, count)};
    };
    const Term first = wide(to.input(group_id));
    to.choose(
        less(first, count),
        [&] {
            to.loop({first}, round, true);
            return Terms();
        },
        [] { return Terms(); });
}

} // namespace

void enter_block(Code& code, std::uint32_t capability, bool looping) {
    Code kernel = take(code);
    Builder to(code);
    // It comes before any access to memory. In a large launch it would slow each short block by a
    // third.
    if (capability >= overlapping_capability) {
        to.add(Op::overlap, Type::none,
               {!is_zero(to.from_launch(Type::u32, offsetof(Grid, overlap)))});
    }
    if (looping) {
        run_many_groups(to, std::move(kernel));
    } else {
        run_group(to, kernel, {to.input(group_id), to.input(group_id + 1), to.input(group_id + 2)});
    }
}

} // namespace kernlet::compiler::flat
