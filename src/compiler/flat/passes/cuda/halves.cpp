#include "compiler/flat/copier.hpp"
#include "compiler/flat/passes/cuda/passes.hpp"

namespace kernlet::compiler::flat {

void pair_halves(Code& code) {
    with_functions(code, [](Code& each) {
        rewrite(each, [](Builder& to, const Node& node, const Terms& x) -> std::optional<Terms> {
            const Term zero = to.number(Type::f32, 0);
            if (node.op == Op::to_half) {
                return Terms{to.add(Op::to_halves, Type::u32, {x[0], zero})};
            }
            const auto is_lone = [&](Value value) {
                return to.code[value].op == Op::to_halves && to.code[value].in[1] == zero.value;
            };
            for (std::size_t side = 0; node.op == Op::bit_or && side < 2; ++side) {
                const Node& upper = x[1 - side].node();
                if (is_lone(x[side].value) && upper.op == Op::shift_left &&
                    to.code.is_constant(upper.in[1], 16) && is_lone(upper.in[0])) {
                    return Terms{to.add({Op::to_halves,
                                         Type::u32,
                                         {x[side].node().in[0], to.code[upper.in[0]].in[0]}})};
                }
            }
            return std::nullopt;
        });
    });
}

} // namespace kernlet::compiler::flat
