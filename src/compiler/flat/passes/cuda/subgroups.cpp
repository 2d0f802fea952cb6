#include "compiler/flat/copier.hpp"
#include "compiler/flat/passes/cuda/passes.hpp"

namespace kernlet::compiler::flat {
namespace {

Term among(Term active, Term value, Term lane) {
    return value.builder->add(Op::shuffle_among, value.type(), {active, value, lane});
}

Term in_whole_warp(const Node& node, Term value, Term identity, std::uint32_t width) {
    if (node.op == Op::reduce) {
        for (std::uint32_t distance = 1; distance < width; distance *= 2) {
            value = apply(node.combiner, value,
                          apply(Op::shuffle_xor, value, value.builder->uint(distance)));
        }
        return value;
    }
    const Term lane = own_lane(*value.builder), place = lane & (width - 1), all = like(lane, -1);
    for (std::uint32_t distance = 1; distance < width; distance *= 2) {
        value = select(less(place, like(place, distance)), value,
                       apply(node.combiner, among(all, value, lane - distance), value));
    }
    return select(is_zero(place), identity, among(all, value, lane - 1));
}

/// Takes the active lanes one by one.
Term in_partial_warp(const Node& node, Term active, Term value, Term identity,
                     std::uint32_t width) {
    Builder& code = *value.builder;
    const Term lane = own_lane(code), run = code.uint(~0U >> (subgroup_size - width))
                                            << (lane & ~(width - 1));
    const Term wanted = node.op == Op::reduce ? run : run & ((1 << lane) - 1);
    return code.loop(
        {identity, active},
        [&](const Terms& last) {
            const Term source = trailing_zeros(last[1]), rest = last[1] & (last[1] - 1);
            const Term total = apply(node.combiner, last[0], among(active, value, source));
            return Terms{select(is_zero(wanted >> source & 1), last[0], total), rest,
                         !is_zero(rest)};
        },
        true)[0];
}

} // namespace

void expand_subgroups(Code& code) {
    rewrite(code, [](Builder& to, const Node& node, const Terms& x) -> std::optional<Terms> {
        if (node.op != Op::shuffle && node.op != Op::reduce && node.op != Op::scan) {
            return std::nullopt;
        }
        const Term active = to.add(Op::active_lanes, Type::u32, {});
        if (node.op == Op::shuffle) {
            return Terms{among(active, x[0], x[1])};
        }
        const auto width = std::uint32_t(x[2].node().bits);
        return to.choose(
            equal(active, like(active, -1)),
            [&] { return Terms{in_whole_warp(node, x[0], x[1], width)}; },
            [&] { return Terms{in_partial_warp(node, active, x[0], x[1], width)}; }, true);
    });
}

} // namespace kernlet::compiler::flat
