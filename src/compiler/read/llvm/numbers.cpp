// The draft's integers and bools, and what is known of them.

#include <algorithm>
#include <bit>
#include <limits>

#include "compiler/read/llvm/draft.hpp"

namespace kernlet::compiler::llvm {
namespace {

using namespace spv;
using spirv::literal;

constexpr std::int64_t period = std::int64_t{1} << 32;
constexpr Range any_word{0, period - 1};
constexpr Range any_wide{std::numeric_limits<std::int64_t>::min(),
                         std::numeric_limits<std::int64_t>::max()};

/// The range of a word, read as a number from `first` on.
Range seen_from(std::int64_t first, Range range) {
    const std::int64_t low = ((range.low - first) & (period - 1)) + first;
    const std::int64_t high = low + (range.high - range.low);
    return high < first + period ? Range{low, high} : Range{first, first + period - 1};
}

std::uint64_t compute(Op op, std::uint64_t a, std::uint64_t b, std::int64_t signed_a,
                      std::int64_t signed_b) {
    // A division by 0 is one by 1, as in WGSL.
    const bool traps = b == 0 || (signed_b == -1 && (op == OpSDiv || op == OpSRem));
    switch (op) {
    case OpIAdd: return a + b;
    case OpISub: return a - b;
    case OpIMul: return a * b;
    case OpUDiv: return traps ? a : a / b;
    case OpUMod: return traps ? 0 : a % b;
    case OpSDiv: return traps ? (b == 0 ? a : -a) : signed_a / signed_b;
    case OpSRem: return traps ? 0 : signed_a % signed_b;
    case OpShiftLeftLogical: return a << b;
    case OpShiftRightLogical: return a >> b;
    case OpShiftRightArithmetic: return signed_a >> b;
    case OpBitwiseAnd: return a & b;
    case OpBitwiseOr: return a | b;
    default: return a ^ b;
    }
}

bool commutes(Op op) {
    return op == OpIAdd || op == OpIMul || (op >= OpBitwiseOr && op <= OpBitwiseAnd);
}

/// Of a sum, a difference or a product.
Range combined(Op op, Range a, Range b) {
    Range result{any_wide.high, any_wide.low};
    for (const std::int64_t x : {a.low, a.high}) {
        for (const std::int64_t y : {b.low, b.high}) {
            std::int64_t end = 0;
            if (op == OpIAdd   ? __builtin_add_overflow(x, y, &end)
                : op == OpISub ? __builtin_sub_overflow(x, y, &end)
                               : __builtin_mul_overflow(x, y, &end)) {
                return any_wide;
            }
            result = {std::min(result.low, end), std::max(result.high, end)};
        }
    }
    return result;
}

} // namespace

Id Draft::type_of(Kind kind, unsigned bits) {
    if (kind != Kind::half && kind != Kind::brain) {
        return kind == Kind::single ? single : bits == 1 ? boolean : bits <= 32 ? word : wide;
    }
    Id& type = narrow_floats_[kind == Kind::brain];
    if (type == 0) {
        type = kind == Kind::half
                   ? module.type(OpTypeFloat, {literal(16)})
                   : module.type(OpTypeFloat, {literal(16), literal(FPEncodingBFloat16KHR)});
    }
    return type;
}

unsigned Draft::width_of(Id type) const {
    return type == word ? 32 : type == wide ? 64 : type == boolean ? 1 : module.definition(type)[0];
}

Id Draft::constant(Id type, std::uint64_t bits) {
    bits &= ~std::uint64_t{0} >> (64 - width_of(type));
    Id& value = constants_[type][bits];
    if (value == 0) {
        value = module.constant(type, bits);
        facts_.resize(std::max<std::size_t>(facts_.size(), value + 1));
        const std::int64_t number = type == word ? std::int32_t(bits) : std::int64_t(bits);
        facts_[value] = {
            OpConstant, type, {}, bits, {number, number}, unsigned(std::countr_zero(bits))};
    }
    return value;
}

Facts Draft::anything(Id type) const {
    return {
        .type = type, .range = type == wide ? any_wide : any_word, .depends = Facts::from_outside};
}

Range Draft::signed_range(Id value) const {
    const Facts& facts = facts_[value];
    return facts.type == wide ? facts.range : seen_from(-period / 2, facts.range);
}

Range Draft::unsigned_range(Id value) const {
    const Facts& facts = facts_[value];
    return facts.type != wide    ? seen_from(0, facts.range)
           : facts.range.low < 0 ? Range{0, -1}
                                 : facts.range;
}

Id Draft::with_range(Id value, Range range, unsigned zeros) {
    Facts& facts = facts_[value];
    const bool is_long =
        range.low < -period || range.high > period || range.high - range.low >= period;
    facts.range = facts.type != wide && is_long ? any_word : range;
    facts.zeros = std::min(zeros, 64U);
    if (facts.range.low == 0 && zeros < 32) {
        facts.range.high = facts.range.high >> zeros << zeros;
    }
    return value;
}

Range Draft::range_of(Op op, Id a, Id b) const {
    if (op == OpIAdd || op == OpISub || op == OpIMul) {
        return combined(op, facts_[a].range, facts_[b].range);
    }
    const auto amount = known(b);
    const Range x = unsigned_range(a), y = unsigned_range(b), with_sign = signed_range(a);
    const bool are_short = x.high >= 0 && y.high >= 0;
    if (op == OpShiftLeftLogical && amount && *amount < 63) {
        return combined(OpIMul, facts_[a].range,
                        {std::int64_t{1} << *amount, std::int64_t{1} << *amount});
    }
    if (op == OpShiftRightArithmetic && amount) {
        return {with_sign.low >> *amount, with_sign.high >> *amount};
    }
    if (op == OpBitwiseAnd && amount && x.high >= 0) {
        return {0, std::min(x.high, std::int64_t(*amount &
                                                 (std::bit_ceil(std::uint64_t(x.high) + 1) - 1)))};
    }
    if (op == OpBitwiseAnd && (x.high >= 0 || y.high >= 0)) {
        return {0, std::int64_t(std::min<std::uint64_t>(x.high, y.high))};
    }
    if (op == OpShiftRightLogical && x.high >= 0) {
        return {amount ? x.low >> *amount : 0, x.high >> amount.value_or(0)};
    }
    if (op == OpUDiv && are_short) {
        return {0, x.high / std::max<std::int64_t>(y.low, 1)};
    }
    if (op == OpUMod && are_short && y.low > 0) {
        return {0, std::min(x.high, y.high - 1)};
    }
    if ((op == OpBitwiseOr || op == OpBitwiseXor) && are_short) {
        return {0, std::int64_t(std::min(std::bit_ceil(std::uint64_t(x.high | y.high) + 1) - 1,
                                         std::uint64_t(x.high) + std::uint64_t(y.high)))};
    }
    return any_wide;
}

/// `b` is a constant.
std::optional<Id> Draft::fold(Op op, Id a, Id b) {
    const Facts& inner = facts_[a];
    const std::uint64_t bits = facts_[b].bits;
    const auto when = [](bool holds, Id result) {
        return holds ? std::optional(result) : std::nullopt;
    };
    if (commutes(op) && inner.op == op && known(inner.operands[1])) {
        return apply(op, inner.operands[0], apply(op, inner.operands[1], b));
    }
    const bool is_power = std::has_single_bit(bits);
    const auto most = std::uint64_t(unsigned_range(a).high);
    switch (op) {
    case OpISub: return with(OpIAdd, a, -bits);
    case OpIMul: return bits == 0 ? b : when(bits == 1, a);
    case OpUDiv:
        return is_power ? std::optional(with(OpShiftRightLogical, a, std::countr_zero(bits)))
                        : std::nullopt;
    case OpUMod: return is_power ? with(OpBitwiseAnd, a, bits - 1) : when(most < bits, a);
    case OpBitwiseAnd:
        return unsigned(std::bit_width(bits)) <= inner.zeros
                   ? constant(inner.type, 0)
                   : when(std::countr_one(bits) >= int(std::bit_width(most)), a);
    case OpShiftRightLogical:
        return most >> bits == 0 ? constant(inner.type, 0) : when(bits == 0, a);
    case OpSDiv: return when(bits == 1, a);
    case OpSRem: return std::nullopt;
    default: return when(bits == 0, a);
    }
}

Id Draft::apply(Op op, Id a, Id b) {
    const Id type = facts_[a].type;
    if (known(a) && known(b)) {
        return constant(type, compute(op, facts_[a].bits, facts_[b].bits, facts_[a].range.low,
                                      facts_[b].range.low));
    }
    if (known(a) && commutes(op)) {
        std::swap(a, b);
    }
    // Without signs these are shorter.
    const bool is_shift = op == OpShiftRightArithmetic;
    if ((op == OpSDiv || op == OpSRem || is_shift) && signed_range(a).low >= 0 &&
        (is_shift || signed_range(b).low >= 0)) {
        op = op == OpSDiv ? OpUDiv : op == OpSRem ? OpUMod : OpShiftRightLogical;
    }
    if (const auto folded = known(b) ? fold(op, a, b) : std::nullopt) {
        return *folded;
    }
    const unsigned x = facts_[a].zeros, y = facts_[b].zeros;
    const unsigned zeros = op == OpIMul               ? x + y
                           : op == OpShiftLeftLogical ? x + known(b).value_or(0)
                           : op == OpShiftRightLogical
                               ? x - std::min<std::uint64_t>(x, known(b).value_or(x))
                           : op == OpBitwiseAnd           ? std::max(x, y)
                           : op == OpISub || commutes(op) ? std::min(x, y)
                                                          : 0;
    return with_range(pure(op, type, {a, b}), range_of(op, a, b), zeros);
}

Id Draft::compare(Op op, Id a, Id b) {
    const bool is_signed = op == OpSLessThan || (op == OpIEqual && facts_[a].type == wide);
    const Range x = is_signed ? signed_range(a) : unsigned_range(a);
    const Range y = is_signed ? signed_range(b) : unsigned_range(b);
    if (a == b || (known(a) && known(b) && op != OpSLessThan)) {
        return truth(op == OpIEqual ? a == b : facts_[a].bits < facts_[b].bits);
    }
    if (is_signed || (x.high >= 0 && y.high >= 0)) {
        if (x.high < y.low || (op == OpIEqual ? x.low > y.high : x.low >= y.high)) {
            foreseen += !known(a) || !known(b);
            return truth(op != OpIEqual && x.high < y.low);
        }
        if (facts_[a].type == wide && std::min(x.low, y.low) >= 0 &&
            std::max(x.high, y.high) < period) {
            return compare(op == OpIEqual ? op : OpULessThan, convert(word, a), convert(word, b));
        }
        if (facts_[a].type == wide && std::min(x.low, y.low) >= -period / 2 &&
            std::max(x.high, y.high) < period / 2) {
            return compare(op, convert(word, a), convert(word, b));
        }
    }
    // A bool that has been through memory.
    if (const auto [condition, first, second] = facts_[a].operands;
        op == OpIEqual && known(b) && facts_[a].op == OpSelect && known(first) && known(second)) {
        return select(condition, truth(first == b), truth(second == b));
    }
    return pure(op, boolean, {a, b});
}

Id Draft::both(Id a, Id b) {
    return known(a)             ? (facts_[a].bits ? b : a)
           : known(b) || a == b ? (known(b) == 0 ? b : a)
                                : pure(OpLogicalAnd, boolean, {a, b});
}

Id Draft::negated(Id a) {
    return known(a)                       ? truth(facts_[a].bits == 0)
           : facts_[a].op == OpLogicalNot ? facts_[a].operands[0]
                                          : pure(OpLogicalNot, boolean, {a});
}

Id Draft::select(Id condition, Id a, Id b) {
    if (known(condition) || a == b) {
        return known(condition) == 0 ? b : a;
    }
    const Facts &x = facts_[a], &y = facts_[b];
    if (x.type == boolean && known(a) && known(b)) {
        return x.bits ? condition : negated(condition);
    }
    return with_range(pure(OpSelect, x.type, {condition, a, b}),
                      {std::min(x.range.low, y.range.low), std::max(x.range.high, y.range.high)},
                      std::min(x.zeros, y.zeros));
}

Id Draft::convert(Id type, Id value, bool is_signed) {
    const Facts& from = facts_[value];
    if (from.type == type) {
        return value;
    }
    if (known(value)) {
        return constant(type, is_signed ? from.range.low : from.bits);
    }
    if (type == wide) {
        is_signed &= signed_range(value).low < 0;
        return with_range(pure(is_signed ? OpSConvert : OpUConvert, wide, {value}),
                          is_signed ? signed_range(value) : unsigned_range(value), from.zeros);
    }
    const Id a = from.operands[0], b = from.operands[1];
    if ((from.op == OpUConvert || from.op == OpSConvert) && facts_[a].type == word) {
        return a;
    }
    // The lower half of these follows from the lower halves of their operands.
    const bool splits = from.op == OpIAdd || from.op == OpISub || from.op == OpIMul ||
                        (from.op == OpShiftLeftLogical && known(b).value_or(32) < 32);
    return reuse({OpUConvert, value}, false, [&] {
        return splits ? apply(from.op, convert(word, a), convert(word, b))
                      : with_range(pure(OpUConvert, word, {value}), from.range, from.zeros);
    });
}

Id Draft::wrapped(Id value, unsigned bits) {
    if (bits == width_of(facts_[value].type)) {
        return value;
    }
    // The sign that `with_sign` has added goes again.
    const Facts &last = facts_[value], &first = facts_[last.operands[0]];
    const bool has_sign = last.op == OpShiftRightArithmetic && first.op == OpShiftLeftLogical &&
                          first.operands[1] == last.operands[1] &&
                          known(last.operands[1]) == width_of(last.type) - bits;
    return with(OpBitwiseAnd, has_sign ? first.operands[0] : value, (std::uint64_t{1} << bits) - 1);
}

Id Draft::with_sign(Id value, unsigned bits) {
    const unsigned spare = width_of(facts_[value].type) - bits;
    if (spare == 0 || std::uint64_t(unsigned_range(value).high) >> (bits - 1) == 0) {
        return value;
    }
    // So does a mask that `wrapped` has added to a number that fitted.
    if (const Facts& masked = facts_[value];
        masked.op == OpBitwiseAnd && known(masked.operands[1]) == (std::uint64_t{1} << bits) - 1) {
        value = masked.operands[0];
        if (const Range range = signed_range(value);
            range.low >> (bits - 1) >= -1 && range.high >> (bits - 1) <= 0) {
            return value;
        }
    }
    return with(OpShiftRightArithmetic, with(OpShiftLeftLogical, value, spare), spare);
}

Id Draft::bits_of(Id value) {
    const Facts& from = facts_[value];
    if (from.type == word || from.type == wide || known(value)) {
        return known(value) && from.type != wide ? uint(from.bits) : value;
    }
    if (from.op == OpBitcast || from.op == OpUConvert) {
        return bits_of(from.operands[0]);
    }
    const unsigned width = width_of(from.type);
    const Id integer = module.type(OpTypeInt, {literal(width), literal(0)});
    value = from.type == integer ? value : pure(OpBitcast, integer, {value});
    return width == 32 ? value
                       : with_range(pure(OpUConvert, word, {value}), {0, (1 << width) - 1}, 0);
}

Id Draft::from_bits(Id type, Id bits) {
    const Facts& from = facts_[bits];
    if (from.type == type || known(bits)) {
        return known(bits) ? constant(type, from.bits) : bits;
    }
    if ((from.op == OpBitcast || from.op == OpUConvert) && from.type != wide &&
        width_of(facts_[from.operands[0]].type) == width_of(type)) {
        return from_bits(type, from.operands[0]);
    }
    const Id integer = module.type(OpTypeInt, {literal(width_of(type)), literal(0)});
    if (width_of(from.type) != width_of(type)) {
        bits = pure(OpUConvert, integer, {bits});
    }
    return facts_[bits].type == type ? bits : pure(OpBitcast, type, {bits});
}

} // namespace kernlet::compiler::llvm
