#include "compiler/flat/passes/cpu/lane_operations.hpp"

namespace kernlet::compiler::flat {
namespace {

Term permuted(Term vector, const std::function<std::uint32_t(std::uint32_t)>& source) {
    Terms operands{vector};
    for (std::uint32_t position = 0; position < subgroup_size; ++position) {
        operands.push_back(vector.builder->uint(source(position)));
    }
    return vector.builder->add(Op::permute, vector.type(), operands);
}

/// What a value is in one lane of every subgroup, if it follows from the lane alone.
std::optional<std::uint64_t> in_lane(const Code& code, Value value, std::uint32_t position,
                                     int depth = 6) {
    const Node& node = code[value];
    if (node.op == Op::constant) {
        return node.bits;
    }
    if (node.op == Op::bit_and && code[node.in[0]].op == Op::input &&
        code[node.in[0]].which == local_index && code[node.in[1]].op == Op::constant &&
        code[node.in[1]].bits < subgroup_size) {
        return position & code[node.in[1]].bits;
    }
    if (depth == 0 || !row_of(node.op).compute) {
        return std::nullopt;
    }
    std::vector<std::uint64_t> operands;
    for (const Value each : node.in) {
        const auto operand = in_lane(code, each, position, depth - 1);
        if (!operand) {
            return std::nullopt;
        }
        operands.push_back(*operand);
    }
    return compute(node, code[node.in[0]].type, operands);
}

Term shuffle_lanes(Library& library, const Code& code, const Node& node, const Terms& x) {
    if (in_lane(code, node.in[1], 0)) {
        return permuted(x[0], [&](std::uint32_t position) {
            return in_lane(code, node.in[1], position).value_or(0);
        });
    }
    const auto one_by_one = [](const Terms& given) {
        Term result = given[0];
        for (std::uint32_t position = 0; position < subgroup_size; ++position) {
            result = with_lane(result, like(given[1], position),
                               lane(given[0], lane(given[1], position)));
        }
        return Terms{result};
    };
    return library.call("shuffle", x[0].builder->boolean(true), x, one_by_one, 0b11)[0];
}

} // namespace

Terms for_each_lane(Term mask, const Terms& first,
                    const std::function<Terms(const Terms&, Term)>& body) {
    Builder& code = *mask.builder;
    Terms start = first;
    start.push_back(lane_bits(mask));
    const auto round = [&](const Terms& last) {
        const Term bits = last.back(), rest = bits & (bits - 1);
        Terms next = body({last.begin(), last.end() - 1}, trailing_zeros(bits));
        next.insert(next.end(), {rest, !is_zero(rest)});
        return next;
    };
    Terms results = code.choose(
        !is_zero(start.back()), [&] { return code.loop(start, round, true); },
        [&] { return start; });
    results.pop_back();
    return results;
}

Term divide_lanes(Op op, Term a, Term b, std::optional<std::uint32_t> step) {
    Builder& code = *a.builder;
    const bool is_signed = op == Op::divide_signed || op == Op::remainder_signed;
    if (a.type() == Type::u64) {
        return apply(op, a, select(less(b + is_signed, like(b, 1 + is_signed)), like(b, 1), b));
    }
    // Vectors have no division of integers, but that of doubles is exact for 32 bits.
    const auto in_doubles = [&](bool with_signs) {
        const Term exact = convert(Type::f64, a, with_signs) / convert(Type::f64, b, with_signs);
        return Terms{code.add(with_signs ? Op::chop_signed : Op::chop, Type::u32, {exact})};
    };
    // Signed numbers convert faster.
    const auto each = [&] {
        return code.choose(
            is_signed ? code.boolean(true) : !any(is_negative(a | b)),
            [&] { return in_doubles(true); }, [&] { return in_doubles(false); }, true);
    };
    Term quotient;
    if (step) {
        // As in `id.x / width`, neighbours mostly have one quotient.
        const Term first = lane(a, 0),
                   span = code.constant(Type::u64, std::uint64_t{*step} * (code.code.lanes - 1));
        const Term divisor = convert(Type::u64, b), shared = first / b;
        quotient = code.choose(
            is_zero(((convert(Type::u64, first) + span) | divisor) >> 31) &
                less(convert(Type::u64, first - shared * b) + span, divisor),
            [&] { return Terms{shared}; }, each, true)[0];
    } else {
        quotient = each()[0];
    }
    return op < Op::remainder ? quotient : a - quotient * b;
}

Term among_lanes(Library& library, const Code& code, const Node& node, const Terms& x, Term mask) {
    if (node.op == Op::lane_barrier) {
        return mask;
    }
    if (node.op == Op::ballot) {
        return lane_bits(mask & x[0]);
    }
    if (node.op == Op::shuffle) {
        return shuffle_lanes(library, code, node, x);
    }
    const Term identity = x[1];
    const auto width = std::uint32_t(x[2].node().bits);
    Term total = select(mask, x[0], identity);
    if (node.op == Op::reduce) {
        for (std::uint32_t distance = width / 2; distance != 0; distance /= 2) {
            total = apply(node.combiner, total,
                          permuted(total, [&](std::uint32_t own) { return own ^ distance; }));
        }
        return width == subgroup_size ? lane(total, 0) : total;
    }
    const Term place = ramp(mask.builder->uint(0), 1) & (width - 1);
    const auto before = [&](std::uint32_t distance) {
        return select(
            less(place, like(place, distance)), identity,
            permuted(total, [&](std::uint32_t own) { return own - std::min(own, distance); }));
    };
    for (std::uint32_t distance = 1; distance < width; distance *= 2) {
        total = apply(node.combiner, before(distance), total);
    }
    return before(1);
}

} // namespace kernlet::compiler::flat
