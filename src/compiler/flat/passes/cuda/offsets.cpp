#include "compiler/flat/copier.hpp"
#include "compiler/flat/passes/cuda/passes.hpp"

namespace kernlet::compiler::flat {
namespace {

/// A u32 as some value plus a constant.
struct Sum {
    explicit Sum(Term whole) : base(whole) {
        const Node& node = whole.node();
        if (const auto known =
                node.op == Op::add ? Term{whole.builder, node.in[1]}.constant() : std::nullopt) {
            base.value = node.in[0];
            constant = std::int32_t(*known);
        }
    }

    Term base;
    std::int64_t constant = 0;
};

std::optional<Terms> with_constant_last(Builder& to, const Node& node, const Terms& x) {
    const Sum a(x[0]), b(x[1]);
    if (node.op == Op::add || node.op == Op::subtract) {
        return Terms{apply(node.op, a.base, b.base) +
                     to.uint(a.constant + (node.op == Op::add ? b.constant : -b.constant))};
    }
    if (!x[1].constant()) {
        return std::nullopt;
    }
    return Terms{apply(node.op, a.base, x[1]) + apply(node.op, to.uint(a.constant), x[1])};
}

} // namespace

void gather_constants(Code& code, const Program& program, bool are_lengths_short) {
    rewrite(code, [&](Builder& to, const Node& node, Terms x) -> std::optional<Terms> {
        if (node.type == Type::u32 && (node.op == Op::add || node.op == Op::subtract ||
                                       node.op == Op::multiply || node.op == Op::shift_left)) {
            return with_constant_last(to, node, x);
        }
        if (!has_address(node.op) || to.code.region_of(node).kind == Region::Kind::anywhere) {
            return std::nullopt;
        }
        const Region& region = to.code.region_of(node);
        Node moved = node;
        for (const std::size_t i : {1, 2}) {
            // The sum is below 2^31. So the value that a positive constant was added to did not
            // wrap as a signed number, and that of a negative one did not as an unsigned number.
            const bool is_short =
                region.kind >= Region::Kind::group ||
                (i == 1 && are_lengths_short && region.kind == Region::Kind::buffer &&
                 (program.language == Language::msl ||
                  node.access.stride >= program.slots[region.binding].alignment));
            const Sum sum(x[i]);
            if (x[i].type() != Type::u32 || sum.constant == 0) {
                continue;
            }
            const bool may_wrap =
                sum.constant > 0 && to.code.upper_bound(sum.base.value) >> 31 != 0;
            if (is_short || (sum.constant > 0 && !may_wrap)) {
                x[i] = region.kind != Region::Kind::group && may_wrap
                           ? convert(Type::u64, sum.base, true)
                           : sum.base;
                moved.access.offset += sum.constant * (i == 1 ? node.access.stride : 1);
            }
        }
        moved.in = values_of(x);
        return to.add_several(std::move(moved));
    });
    simplify(code);
}

} // namespace kernlet::compiler::flat
