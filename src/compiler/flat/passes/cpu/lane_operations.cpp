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

/// What a value is in one thread, if it follows from the thread's index alone.
std::optional<std::uint64_t> in_thread(const Code& code, Value value, std::uint32_t index,
                                       std::map<Value, std::uint64_t>& known) {
    constexpr std::size_t most_nodes = 100;
    const Node& node = code[value];
    if (node.op == Op::constant || (node.op == Op::input && node.which == local_index)) {
        return node.op == Op::constant ? node.bits : index;
    }
    if (const auto [found, is_new] = known.try_emplace(value); !is_new) {
        return found->second;
    }
    if (known.size() > most_nodes || !row_of(node.op).compute) {
        return std::nullopt;
    }
    std::vector<std::uint64_t> operands;
    for (const Value each : node.in) {
        const auto operand = in_thread(code, each, index, known);
        if (!operand) {
            return std::nullopt;
        }
        operands.push_back(*operand);
    }
    const auto result = compute(node, code[node.in[0]].type, operands);
    known[value] = result.value_or(0);
    return result;
}

/// The same for each lane, if it is the same in every subgroup. Else nothing.
std::vector<std::uint32_t> in_lanes(const Code& code, Value value) {
    std::vector<std::uint32_t> lanes;
    // A function may be called in any subgroup.
    const std::uint64_t threads = code.name.empty() ? volume(code.group_size) : 2 * subgroup_size;
    for (std::uint32_t index = 0; index < std::max<std::uint64_t>(threads, subgroup_size);
         ++index) {
        std::map<Value, std::uint64_t> known;
        const auto own = in_thread(code, value, index, known);
        if (!own || (index >= subgroup_size && own != lanes[index % subgroup_size])) {
            return {};
        }
        lanes.push_back(*own % subgroup_size);
    }
    return lanes;
}

Term shuffle_lanes(Library& library, const Code& code, const Node& node, const Terms& x,
                   KnownLanes& known) {
    const auto [sources, is_new] = known.try_emplace(node.in[1]);
    if (is_new) {
        sources->second = in_lanes(code, node.in[1]);
    }
    if (const std::vector<std::uint32_t>& lanes = sources->second; !lanes.empty()) {
        return permuted(x[0], [&](std::uint32_t position) { return lanes[position]; });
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

Term among_lanes(Library& library, const Code& code, const Node& node, const Terms& x, Term mask,
                 KnownLanes& known) {
    if (node.op == Op::lane_barrier) {
        return mask;
    }
    if (node.op == Op::ballot) {
        return lane_bits(mask & x[0]);
    }
    if (node.op == Op::shuffle) {
        return shuffle_lanes(library, code, node, x, known);
    }
    const Term identity = x[1];
    const auto width = std::uint32_t(x[2].node().bits);
    Term total = select(mask, x[0], identity);
    if (node.op == Op::reduce) {
        for (std::uint32_t distance = 1; distance < width; distance *= 2) {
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
