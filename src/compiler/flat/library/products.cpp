#include "compiler/flat/library/products.hpp"

#include <fmt/format.h>

namespace kernlet::compiler::flat {
namespace {

Term from_lane(Term value, Term lane) { return apply(Op::shuffle, value, lane); }

/// The sum of `sum` and the products of the elements in two registers.
Term add_products(Op op, Term sum, Term a, Term b) {
    const auto brain = [](Term upper) { return bitcast(Type::f32, upper); };
    switch (op) {
    case Op::matrix_f32: return sum + a * b;
    case Op::matrix_s8: return sum + apply(Op::dot_signed, a, b);
    case Op::matrix_u8: return sum + apply(Op::dot_unsigned, a, b);
    case Op::matrix_bf16:
        return sum + brain(a << 16) * brain(b << 16) +
               brain(a & 0xffff0000) * brain(b & 0xffff0000);
    default:
        return sum + from_half(a & 0xffff) * from_half(b & 0xffff) +
               from_half(a >> 16) * from_half(b >> 16);
    }
}

/// Adds to 16 x 8 sums what one register of each lane holds of a's upper rows, of its lower rows
/// and of b.
Terms by_shuffles(Op op, Term upper, Term lower, Term b, Terms sums) {
    const Term lane = own_lane(*b.builder), row = lane / 4, column = (lane & 3) * 2;
    for (int step = 0; step < 4; ++step) {
        const Term left[] = {from_lane(upper, 4 * row + step), from_lane(lower, 4 * row + step)};
        const Term right[] = {from_lane(b, 4 * column + step),
                              from_lane(b, 4 * column + (4 + step))};
        for (int i = 0; i < 4; ++i) {
            sums[i] = add_products(op, sums[i], left[i / 2], right[i % 2]);
        }
    }
    return sums;
}

Terms multiply_registers(Op op, const Terms& x, std::uint32_t capability) {
    Terms sums(x.end() - 4, x.end());
    if (op == Op::matrix_f32) {
        // Tensor cores would round float32 to 11 digits. A pair of elements takes two operands.
        for (int i = 0; i < 4; ++i) {
            sums = by_shuffles(op, x[i / 2 * 4 + i % 2], x[i / 2 * 4 + i % 2 + 2], x[8 + i], sums);
        }
        return sums;
    }
    for (int i = 0; i < 2; ++i) {
        sums =
            op == Op::matrix_f16 && capability == 75
                ? x[0].builder->add_several({.op = Op::matrix_f16_half,
                                             .type = Type::f32,
                                             .in = values_of({x[2 * i], x[2 * i + 1], x[4 + i],
                                                              sums[0], sums[1], sums[2], sums[3]}),
                                             .count = 4})
                : by_shuffles(op, x[2 * i], x[2 * i + 1], x[4 + i], sums);
    }
    return sums;
}

Terms load_tiles_by_shuffles(Builder& code, const Node& node, const Terms& x) {
    const bool turned = node.op == Op::load_tiles_turned;
    const Term lane = own_lane(code), major = lane / 4, minor = (lane & 3) * 2;
    const Term line = convert(Type::u32, x[1]) * code.uint(node.access.stride) + x[2];
    Terms tiles(node.count, code.uint(0));
    for (std::uint32_t i = 0; i < 2 * node.count; ++i) {
        const std::uint32_t tile = i / 2;
        const Term place = from_lane(line, (turned ? minor + i % 2 : major) + 8 * tile) +
                           (turned ? major : minor + i % 2) * 2;
        const Term element = code.add({.op = Op::load,
                                       .type = Type::u32,
                                       .in = values_of({x[0], code.uint(0), place}),
                                       .access = {.region = node.access.region,
                                                  .bytes = 2,
                                                  .alignment = 2,
                                                  .offset = node.access.offset}});
        tiles[i / 2] = tiles[i / 2] | element << i % 2 * 16;
    }
    return tiles;
}

} // namespace

Terms multiply_rows(Library& library, const Terms& operands) {
    const auto size = [&](std::size_t i) { return std::uint32_t(operands[i].node().bits); };
    const std::uint32_t m = size(0), n = size(1), k = size(2);
    const auto body = [&](const Terms& x) {
        const std::span a = x, b = a.subspan(m * k / subgroup_size);
        Terms sums(x.end() - m * n / subgroup_size, x.end());
        const Term lane = own_lane(*x[0].builder);
        for (std::uint32_t step = 0; step < k; ++step) {
            const Term right =
                from_lane(b[step * n / subgroup_size], (lane & (n - 1)) + step * n % subgroup_size);
            for (std::uint32_t i = 0; i < sums.size(); ++i) {
                // The rows of one vector of sums may lie in several of a.
                const std::uint32_t first = i * subgroup_size / n * k + step;
                const Term place = lane / n * k + first;
                Term left = from_lane(a[first / subgroup_size], place & (subgroup_size - 1));
                for (std::uint32_t next = first / subgroup_size + 1;
                     next * subgroup_size <= first + (subgroup_size / n - 1) * k; ++next) {
                    left = select(less(place, like(place, next * subgroup_size)), left,
                                  from_lane(a[next], place & (subgroup_size - 1)));
                }
                sums[i] = sums[i] + left * right;
            }
        }
        return sums;
    };
    return library.call(fmt::format("product_{}x{}x{}", m, n, k),
                        operands[0].builder->boolean(true), {operands.begin() + 3, operands.end()},
                        body);
}

std::optional<Terms> without_tensor_cores(Builder& code, const Node& node, const Terms& x,
                                          std::uint32_t capability) {
    if (node.op == Op::load_tiles || node.op == Op::load_tiles_turned) {
        return capability < 75 ? std::optional(load_tiles_by_shuffles(code, node, x))
                               : std::nullopt;
    }
    if (!is_matrix(node.op) || (capability >= 80 && node.op != Op::matrix_f32)) {
        return std::nullopt;
    }
    if (node.op != Op::matrix_f16_short) {
        return multiply_registers(node.op, x, capability);
    }
    Terms widened(x.begin(), x.begin() + 6);
    for (const Term& pair : {x[6], x[7]}) {
        widened.insert(widened.end(), {from_half(pair & 0xffff), from_half(pair >> 16)});
    }
    const Terms sums = multiply_registers(Op::matrix_f16, widened, capability);
    return Terms{to_half(sums[0]) | to_half(sums[1]) << 16, to_half(sums[2]) | to_half(sums[3])
                                                                                   << 16};
}

} // namespace kernlet::compiler::flat
