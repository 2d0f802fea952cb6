// Operations among the lanes of a subgroup. The first operand of each is its scope.

#include "compiler/flat/flatten/flattener.hpp"

#include <algorithm>
#include <cmath>

namespace kernlet::compiler::flat {
namespace {

Term ballot(Term vote) { return vote.builder->add(Op::ballot, Type::u32, {vote}); }
Term first_lane(Builder& code) { return lowest_bit(ballot(code.boolean(true))); }

Term as_number(Term value) {
    Builder& code = *value.builder;
    return value.type() == Type::boolean ? select(value, code.uint(1), code.uint(0)) : value;
}

Term shuffle(Term value, Term lane) {
    const Term number = as_number(value);
    const Term moved =
        value.builder->add(Op::shuffle, number.type(), {number, lane & (subgroup_size - 1)});
    return value.type() == Type::boolean ? !is_zero(moved) : moved;
}

/// The lane that an instruction which moves values reads from.
Term source_lane(Flattener& self, const Instruction& each) {
    if (each.op == spv::OpGroupNonUniformBroadcastFirst) {
        return first_lane(self.code);
    }
    const Term given = convert(Type::u32, self.scalar(each[2])), own = own_lane(self.code);
    switch (each.op) {
    case spv::OpGroupNonUniformShuffleXor: return own ^ given;
    case spv::OpGroupNonUniformShuffleUp: return own - given;
    case spv::OpGroupNonUniformShuffleDown: return own + given;
    case spv::OpGroupNonUniformQuadBroadcast: return (own & ~3U) | (given & 3);
    case spv::OpGroupNonUniformQuadSwap: return own ^ (given + 1);
    default: return given;
    }
}

/// One component of a reduction or a scan.
Term combine(Flattener& self, const Instruction& each, Term value, Number number) {
    Builder& code = self.code;
    const Type type = value.type();
    const bool real = is_float(type);
    // Signed numbers compare as unsigned ones once the sign is flipped.
    const bool flipped =
        each.op == spv::OpGroupNonUniformSMin || each.op == spv::OpGroupNonUniformSMax;
    const auto flip = [&](Term x) { return flipped ? x ^ (like(x, 1) << (number.bits - 1)) : x; };
    const auto [combiner, identity] = [&]() -> std::pair<Op, double> {
        switch (each.op) {
        case spv::OpGroupNonUniformIAdd:
        case spv::OpGroupNonUniformFAdd: return {Op::add, 0};
        case spv::OpGroupNonUniformIMul:
        case spv::OpGroupNonUniformFMul: return {Op::multiply, 1};
        case spv::OpGroupNonUniformSMin:
        case spv::OpGroupNonUniformUMin:
        case spv::OpGroupNonUniformFMin: return {Op::minimum, real ? INFINITY : -1};
        case spv::OpGroupNonUniformSMax:
        case spv::OpGroupNonUniformUMax:
        case spv::OpGroupNonUniformFMax: return {Op::maximum, real ? -INFINITY : 0};
        case spv::OpGroupNonUniformBitwiseAnd:
        case spv::OpGroupNonUniformLogicalAnd: return {Op::bit_and, -1};
        case spv::OpGroupNonUniformBitwiseOr:
        case spv::OpGroupNonUniformLogicalOr: return {Op::bit_or, 0};
        default: return {Op::bit_xor, 0};
        }
    }();
    const std::uint32_t kind = each[1];
    const bool scans =
        kind == spv::GroupOperationInclusiveScan || kind == spv::GroupOperationExclusiveScan;
    const std::uint64_t width =
        kind == spv::GroupOperationClusteredReduce
            ? std::min<std::uint64_t>(self.module.integer(each[3]), subgroup_size)
            : subgroup_size;
    const Term own = flip(value);
    const Term total =
        code.add({.op = scans ? Op::scan : Op::reduce,
                  .type = type,
                  .in = values_of({own, code.number(type, identity), code.uint(width)}),
                  .combiner = combiner});
    return flip(kind == spv::GroupOperationInclusiveScan ? apply(combiner, total, own) : total);
}

Term all_equal(Flattener& self, Id value) {
    const Term first = first_lane(self.code);
    Term same = self.code.boolean(true);
    for (const Term& component : self.widened(value)) {
        same = same & equal(component, shuffle(component, first));
    }
    return is_zero(ballot(!same));
}

Term count_votes(Term votes, std::uint32_t kind) {
    const Term own = own_lane(*votes.builder);
    const Term counted =
        kind == spv::GroupOperationReduce
            ? votes
            : votes & ~((kind == spv::GroupOperationInclusiveScan ? -2 : -1) << own);
    return apply(Op::count_bits, counted);
}

Terms vote(Flattener& self, const Instruction& each) {
    Builder& code = self.code;
    const auto first = [&] { return self.scalar(each[1]); };
    const auto bit = [&](Term lane) {
        return less(lane, like(lane, subgroup_size)) &
               !is_zero(first() >> (convert(Type::u32, lane) & (subgroup_size - 1)) & 1);
    };
    const auto integer = [&](Term x) {
        return convert(self.number_of(each.type).stored(), x, true);
    };
    switch (each.op) {
    case spv::OpGroupNonUniformElect: return {equal(own_lane(code), first_lane(code))};
    case spv::OpGroupNonUniformAll: return {is_zero(ballot(!first()))};
    case spv::OpGroupNonUniformAny: return {!is_zero(ballot(first()))};
    case spv::OpGroupNonUniformAllEqual: return {all_equal(self, each[1])};
    case spv::OpGroupNonUniformBallot:
        return {ballot(first()), code.uint(0), code.uint(0), code.uint(0)};
    case spv::OpGroupNonUniformInverseBallot: return {bit(own_lane(code))};
    case spv::OpGroupNonUniformBallotBitExtract: return {bit(self.scalar(each[2]))};
    case spv::OpGroupNonUniformBallotBitCount:
        return {integer(count_votes(self.scalar(each[2]), each[1]))};
    case spv::OpGroupNonUniformBallotFindLSB: return {integer(lowest_bit(first()))};
    default: return {integer(highest_bit(first()))};
    }
}

} // namespace

bool flatten_subgroup(Flattener& self, const Instruction& each) {
    const auto between = [&](spv::Op first, spv::Op last) {
        return each.op >= first && each.op <= last;
    };
    Terms results;
    if (between(spv::OpGroupNonUniformIAdd, spv::OpGroupNonUniformLogicalXor)) {
        const Number number = self.number_of(each.type);
        for (const Term& component : self.widened(each[2])) {
            const Term total = combine(self, each, as_number(component), number);
            results.push_back(component.type() == Type::boolean ? !is_zero(total) : total);
        }
        self.finish(each, results);
    } else if (between(spv::OpGroupNonUniformBroadcast, spv::OpGroupNonUniformBroadcastFirst) ||
               between(spv::OpGroupNonUniformShuffle, spv::OpGroupNonUniformShuffleDown) ||
               between(spv::OpGroupNonUniformQuadBroadcast, spv::OpGroupNonUniformQuadSwap)) {
        const Term lane = source_lane(self, each);
        for (const Term& component : self.scalars(each[1])) {
            results.push_back(shuffle(component, lane));
        }
        self.define(each, results);
    } else if (between(spv::OpGroupNonUniformElect, spv::OpGroupNonUniformBallotFindMSB)) {
        self.finish(each, vote(self, each));
    } else {
        return false;
    }
    return true;
}

} // namespace kernlet::compiler::flat
