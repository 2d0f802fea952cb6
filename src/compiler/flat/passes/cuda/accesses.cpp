#include "compiler/flat/copier.hpp"
#include "compiler/flat/passes/cuda/passes.hpp"

#include <bit>

namespace kernlet::compiler::flat {
namespace {

/// One instruction's worth: `count` elements from the one at `first` on.
Terms move_piece(Builder& to, Node node, const Terms& x, std::uint32_t first, std::uint32_t count) {
    const bool stores = node.op == Op::store;
    const Type type = stores ? x[3].type() : node.type;
    const std::uint32_t bytes = node.access.bytes, bits = 8 * bytes;
    const std::uint32_t in_word = bytes < 4 ? std::min(count, 4 / bytes) : 1;
    node.access.offset += std::uint64_t{first} * bytes;
    node.access.bytes = bytes * in_word;
    node.access.alignment = bytes * count;
    node.count = count / in_word;
    node.type = node.type == Type::boolean ? Type::u32 : node.type;
    node.in = values_of({x[0], x[1], x[2]});
    for (std::uint32_t i = 0; stores && i < count; ++i) {
        const Term value = type == Type::boolean
                               ? select(x[3 + first + i], to.uint(255), to.uint(0))
                               : x[3 + first + i];
        if (i % in_word == 0) {
            node.in.push_back(value.value);
        } else {
            node.in.back() = (Term{&to, node.in.back()} | value << i % in_word * bits).value;
        }
    }
    const Terms words = to.add_several(std::move(node));
    Terms elements;
    for (std::uint32_t i = 0; !stores && i < count; ++i) {
        const Term element =
            in_word == 1 ? words[i] : words[i / in_word] >> i % in_word * bits & ((1U << bits) - 1);
        elements.push_back(type == Type::boolean ? !is_zero(element) : element);
    }
    return elements;
}

} // namespace

void shape_accesses(Code& code) {
    with_functions(code, [](Code& each) {
        rewrite(each, [](Builder& to, const Node& node, const Terms& x) -> std::optional<Terms> {
            if (node.op != Op::load && node.op != Op::store) {
                return std::nullopt;
            }
            const std::uint32_t most = std::max(node.access.alignment / node.access.bytes, 1);
            Terms results;
            for (std::uint32_t first = 0, count = 0; first < node.count; first += count) {
                count = std::min(most, std::bit_floor(node.count - first));
                std::ranges::copy(move_piece(to, node, x, first, count),
                                  std::back_inserter(results));
            }
            return results;
        });
    });
}

} // namespace kernlet::compiler::flat
