// NVIDIA's assembler makes one instruction of `a & b` and `a | b`. If a third operation then folds
// into one of the two, as in `a | (a & b)`, it spoils the other. Versions 13.0 and 13.5 both do so,
// for about one in 150 random expressions.

#include "compiler/flat/copier.hpp"
#include "compiler/flat/passes/cuda/passes.hpp"

#include <bit>

namespace kernlet::compiler::flat {
namespace {

bool joins_two(const Node& node) {
    return node.type == Type::boolean && node.op >= Op::bit_and && node.op <= Op::bit_xor;
}

unsigned joined(Op op, unsigned a, unsigned b) {
    return op == Op::bit_and ? a & b : op == Op::bit_or ? a | b : a ^ b;
}

/// The bools that `value` follows from by negations, and by one more operation if it `goes_deeper`.
void find_sources(const Code& code, Value value, bool goes_deeper, std::set<Value>& sources) {
    const Node& node = code[value];
    if (node.op == Op::logical_not) {
        find_sources(code, node.in[0], goes_deeper, sources);
    } else if (goes_deeper && joins_two(node)) {
        find_sources(code, node.in[0], false, sources);
        find_sources(code, node.in[1], false, sources);
    } else {
        sources.insert(value);
    }
}

/// Bit `i` is the value where `first` is the upper bit of `i`, and `second` the lower.
unsigned table_of(const Code& code, Value value, Value first, Value second) {
    const Node& node = code[value];
    const auto operand = [&](std::size_t i) { return table_of(code, node.in[i], first, second); };
    return value == first               ? 0b1100
           : value == second            ? 0b1010
           : node.op == Op::logical_not ? operand(0) ^ 0b1111
                                        : joined(node.op, operand(0), operand(1));
}

Term flipped_if(bool flips, Term value) { return flips ? !value : value; }

/// At most one `bit_and` or `bit_xor`, of the two earliest bools that decide the result.
Term join(Op op, Term a, Term b) {
    Builder& to = *a.builder;
    std::set<Value> sources;
    for (unsigned depths = 4; depths-- > 0 && (sources.empty() || sources.size() > 2);) {
        sources.clear();
        find_sources(to.code, a.value, (depths & 2) != 0, sources);
        find_sources(to.code, b.value, (depths & 1) != 0, sources);
    }
    const Term first{&to, *sources.begin()}, second{&to, *sources.rbegin()};
    const unsigned table = joined(op, table_of(to.code, a.value, first.value, second.value),
                                  table_of(to.code, b.value, first.value, second.value));
    const bool flips = (table & 1) != 0;
    switch (flips ? table ^ 0b1111 : table) {
    case 0: return to.boolean(flips);
    case 0b1100: return flipped_if(flips, first);
    case 0b1010: return flipped_if(flips, second);
    case 0b0110: return flipped_if(flips, apply(Op::bit_xor, first, second));
    default: break;
    }
    const bool is_mostly_true = std::popcount(table) == 3;
    const int odd_one = std::countr_zero(is_mostly_true ? ~table : table);
    const Term left = flipped_if(odd_one < 2, first);
    return flipped_if(is_mostly_true, left & flipped_if(odd_one % 2 == 0, second));
}

} // namespace

void reduce_logic(Code& code) {
    with_functions(code, [](Code& each) {
        rewrite(each, [](Builder&, const Node& node, const Terms& x) -> std::optional<Terms> {
            if (node.op == Op::select && node.type == Type::boolean) {
                const Term taken = join(Op::bit_and, x[0], x[1]);
                return Terms{join(Op::bit_or, taken, join(Op::bit_and, !x[0], x[2]))};
            }
            return joins_two(node) ? std::optional(Terms{join(node.op, x[0], x[1])}) : std::nullopt;
        });
        simplify(each);
    });
}

} // namespace kernlet::compiler::flat
