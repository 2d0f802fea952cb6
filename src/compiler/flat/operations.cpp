#include "compiler/flat/operations.hpp"

#include <kernlet/dtype.hpp>

#include <algorithm>
#include <bit>

namespace kernlet::compiler::flat {
namespace {
namespace rows {

using Bits = std::optional<std::uint64_t>;

std::int64_t with_sign(std::uint64_t bits, Type type) {
    return type == Type::u32 ? std::int32_t(bits) : std::int64_t(bits);
}
double real_of(const Known& x) {
    return x.from == Type::f32 ? std::bit_cast<float>(std::uint32_t(x.a))
                               : std::bit_cast<double>(x.a);
}
std::uint64_t bits_of(double number, Type type) {
    return type == Type::f32 ? std::bit_cast<std::uint32_t>(float(number))
                             : std::bit_cast<std::uint64_t>(number);
}
std::uint64_t single_of_half(std::uint16_t bits) {
    Float16 half;
    half.bits = bits;
    return std::bit_cast<std::uint32_t>(float(half));
}

// What addresses, loop counts and specialization constants need. Arithmetic on floats is left to
// the next compiler, which knows what it fuses.
#define KERNLET_GIVES(...) [](const Known& x) -> Bits { return __VA_ARGS__; }
#define KERNLET_OF_INTEGERS(...)                                                                   \
    [](const Known& x) -> Bits {                                                                   \
        [[maybe_unused]] const std::uint64_t a = x.a, b = x.b;                                     \
        [[maybe_unused]] const std::int64_t i = with_sign(a, x.from), j = with_sign(b, x.from);    \
        return is_float(x.from) || is_float(x.to) ? Bits() : Bits(__VA_ARGS__);                    \
    }
#define KERNLET_AT_MOST(...)                                                                       \
    [](const Bounds& x) -> std::uint64_t {                                                         \
        [[maybe_unused]] const auto [a, b, by_constant] = x;                                       \
        return __VA_ARGS__;                                                                        \
    }
#define KERNLET_ROW(name, ...)                                                                     \
    Operation { Op::name, #name, __VA_ARGS__ }

using enum Operation::Trait;
constexpr std::uint16_t cheap = pure | quick, outside = cheap | ambient, long_one = pure | library;
constexpr std::uint16_t reads = guarded | addresses, writes = reads | effect;
constexpr std::uint16_t texture = guarded | image | library, sampled = texture | numbered;

// clang-format off
constexpr Operation table[] = {
    KERNLET_ROW(constant, "A=", outside),
    KERNLET_ROW(input, "w=", outside | numbered),
    KERNLET_ROW(argument, "A=", outside | numbered),
    KERNLET_ROW(length, "w=", outside),
    KERNLET_ROW(start, "q=", outside),
    KERNLET_ROW(unwritten, "A=", outside | numbered),

    KERNLET_ROW(parameter, "A=", cheap),
    KERNLET_ROW(copy, "A=A", cheap, KERNLET_GIVES(x.a)),
    KERNLET_ROW(trusted, "A=A", cheap),
    KERNLET_ROW(hold, "A=A", cheap | numbered),
    KERNLET_ROW(extract, "A=*", cheap | numbered),

    KERNLET_ROW(add, "N=NN", cheap | commutes, KERNLET_OF_INTEGERS(a + b), KERNLET_AT_MOST(a + b)),
    KERNLET_ROW(subtract, "N=NN", cheap, KERNLET_OF_INTEGERS(a - b)),
    KERNLET_ROW(multiply, "N=NN", cheap | commutes, KERNLET_OF_INTEGERS(a * b),
                KERNLET_AT_MOST(a * b)),
    KERNLET_ROW(divide, "N=NN", pure, KERNLET_OF_INTEGERS(b ? a / b : a),
                KERNLET_AT_MOST(by_constant && b != 0 ? a / b : a)),
    KERNLET_ROW(divide_signed, "I=II", pure, KERNLET_OF_INTEGERS(j == -1 ? -a : j ? i / j : a)),
    KERNLET_ROW(remainder, "I=II", pure, KERNLET_OF_INTEGERS(b ? a % b : 0),
                KERNLET_AT_MOST(std::min(a, b - 1))),
    KERNLET_ROW(remainder_signed, "I=II", pure, KERNLET_OF_INTEGERS(j == -1 || j == 0 ? 0 : i % j)),
    KERNLET_ROW(bit_and, "L=LL", cheap | commutes, KERNLET_OF_INTEGERS(a & b),
                KERNLET_AT_MOST(std::min(a, b))),
    KERNLET_ROW(bit_or, "L=LL", cheap | commutes, KERNLET_OF_INTEGERS(a | b)),
    KERNLET_ROW(bit_xor, "L=LL", cheap | commutes, KERNLET_OF_INTEGERS(a ^ b)),
    KERNLET_ROW(shift_left, "I=II", cheap, KERNLET_OF_INTEGERS(a << b % 64),
                KERNLET_AT_MOST(a << std::min<std::uint64_t>(b, 31))),
    KERNLET_ROW(shift_right, "I=II", cheap, KERNLET_OF_INTEGERS(a >> b % 64),
                KERNLET_AT_MOST(by_constant ? a >> b % 32 : a)),
    KERNLET_ROW(shift_right_signed, "I=II", cheap, KERNLET_OF_INTEGERS(i >> b % 64)),
    KERNLET_ROW(equal, "b=NN", cheap | commutes, KERNLET_OF_INTEGERS(a == b)),
    KERNLET_ROW(less, "b=NN", cheap, KERNLET_OF_INTEGERS(a < b)),
    KERNLET_ROW(less_signed, "b=II", cheap, KERNLET_OF_INTEGERS(i < j)),
    KERNLET_ROW(less_equal, "b=FF", cheap),
    KERNLET_ROW(logical_not, "b=b", cheap, KERNLET_GIVES(!x.a)),
    KERNLET_ROW(select, "A=bAA", cheap, KERNLET_GIVES(x.a ? x.b : x.c),
                KERNLET_AT_MOST(std::max(a, b))),
    KERNLET_ROW(bitcast, "N=n", cheap, KERNLET_GIVES(x.a)),
    KERNLET_ROW(convert, "N=n", cheap,
                KERNLET_GIVES(is_float(x.from) ? bits_of(real_of(x), x.to)
                              : is_float(x.to) ? Bits() : x.a)),
    KERNLET_ROW(convert_signed, "N=I", cheap, KERNLET_OF_INTEGERS(i)),
    KERNLET_ROW(chop, "I=F", cheap),
    KERNLET_ROW(chop_signed, "I=F", cheap),
    KERNLET_ROW(negate, "F=F", cheap),
    KERNLET_ROW(absolute, "F=F", cheap, KERNLET_GIVES(x.a & ones_of(x.from) >> 1)),
    KERNLET_ROW(minimum, "N=NN", cheap, KERNLET_OF_INTEGERS(std::min(a, b)),
                KERNLET_AT_MOST(std::min(a, b))),
    KERNLET_ROW(maximum, "N=NN", cheap, KERNLET_OF_INTEGERS(std::max(a, b))),
    KERNLET_ROW(minimum_signed, "I=II", cheap, KERNLET_OF_INTEGERS(std::min(i, j))),
    KERNLET_ROW(maximum_signed, "I=II", cheap, KERNLET_OF_INTEGERS(std::max(i, j))),
    KERNLET_ROW(high_product, "I=II", pure | commutes),
    KERNLET_ROW(count_bits, "I=I", pure),
    KERNLET_ROW(leading_zeros, "I=I", pure),
    KERNLET_ROW(reverse_bits, "I=I", pure),
    KERNLET_ROW(dot_signed, "w=ww", pure),
    KERNLET_ROW(dot_unsigned, "w=ww", pure),
    KERNLET_ROW(dot_mixed, "w=ww", pure),
    KERNLET_ROW(floor, "F=F", pure),
    KERNLET_ROW(ceil, "F=F", pure),
    KERNLET_ROW(rint, "F=F", pure),
    KERNLET_ROW(trunc, "F=F", pure),
    KERNLET_ROW(sqrt, "F=F", pure),
    KERNLET_ROW(rsqrt, "F=F", pure),
    KERNLET_ROW(fma, "F=FFF", pure),
    KERNLET_ROW(fused, "F=FFF", pure),
    KERNLET_ROW(rounded_product, "F=FF", pure),
    KERNLET_ROW(quick_reciprocal, "f=f", pure),
    KERNLET_ROW(quick_exp2, "f=f", pure),
    KERNLET_ROW(quick_log2, "f=f", pure),
    KERNLET_ROW(quick_sin, "f=f", pure),
    KERNLET_ROW(quick_cos, "f=f", pure),

    KERNLET_ROW(to_half, "w=f", pure, KERNLET_GIVES(Float16(real_of(x)).bits)),
    KERNLET_ROW(to_halves, "w=ff", pure),
    KERNLET_ROW(from_half, "f=w", pure, KERNLET_GIVES(single_of_half(x.a))),

    KERNLET_ROW(to_signed, "I=F", long_one),
    KERNLET_ROW(to_unsigned, "I=F", long_one),
    KERNLET_ROW(sin, "F=F", long_one),
    KERNLET_ROW(cos, "F=F", long_one),
    KERNLET_ROW(tan, "F=F", long_one),
    KERNLET_ROW(asin, "F=F", long_one),
    KERNLET_ROW(acos, "F=F", long_one),
    KERNLET_ROW(atan, "F=F", long_one),
    KERNLET_ROW(sinh, "F=F", long_one),
    KERNLET_ROW(cosh, "F=F", long_one),
    KERNLET_ROW(tanh, "F=F", long_one),
    KERNLET_ROW(asinh, "F=F", long_one),
    KERNLET_ROW(acosh, "F=F", long_one),
    KERNLET_ROW(atanh, "F=F", long_one),
    KERNLET_ROW(atan2, "F=FF", long_one),
    KERNLET_ROW(pow, "F=FF", long_one),
    KERNLET_ROW(exp, "F=F", long_one),
    KERNLET_ROW(log, "F=F", long_one),
    KERNLET_ROW(exp2, "F=F", long_one),
    KERNLET_ROW(log2, "F=F", long_one),
    KERNLET_ROW(fmod, "F=FF", long_one),
    KERNLET_ROW(ldexp, "F=Fw", long_one),
    KERNLET_ROW(fraction_of, "F=F", long_one),
    KERNLET_ROW(significand_of, "F=F", long_one),
    KERNLET_ROW(exponent_of, "w=F", long_one),

    KERNLET_ROW(ramp, "w=ww", cheap | vector),
    KERNLET_ROW(lane, "A=Aw", cheap | vector),
    KERNLET_ROW(with_lane, "A=AwA", cheap | vector),
    KERNLET_ROW(permute, "A=Aw+", cheap | vector),
    KERNLET_ROW(lane_bits, "w=b", cheap | vector),

    KERNLET_ROW(load, "A=bij", reads),
    KERNLET_ROW(load_or, "A=bijA", reads),
    KERNLET_ROW(store, "-=bijA+", writes),
    KERNLET_ROW(gather, "A=bijb", reads),
    KERNLET_ROW(scatter, "-=bijbA+", writes),
    KERNLET_ROW(load_lanes, "A=bijq+", reads),
    KERNLET_ROW(load_tiles, "w=bij", reads),
    KERNLET_ROW(load_tiles_turned, "w=bij", reads),
    KERNLET_ROW(atomic_load, "I=bij", writes),
    KERNLET_ROW(atomic_store, "-=bijI", writes),
    KERNLET_ROW(atomic, "N=bijN", writes | combines),
    KERNLET_ROW(compare_swap, "I=bijII", writes),
    KERNLET_ROW(prefetch, "-=bij", writes),
    KERNLET_ROW(start_copy, "-=bijwb", writes),
    KERNLET_ROW(tile_load, "N=biwqNwwwwww", reads | numbered),
    KERNLET_ROW(tile_store, "-=biwqNwwwwwwN+", writes | numbered),

    KERNLET_ROW(read_texel, "N=bwwww", texture),
    KERNLET_ROW(write_texel, "-=bwwwwNNNN", texture | effect),
    KERNLET_ROW(texel_offset, "q=bwwww", texture),
    KERNLET_ROW(texture_size, "w=bw", texture),
    KERNLET_ROW(sample, "N=bfffwwwf", sampled),
    KERNLET_ROW(sample_gradient, "N=bfffwwwffffff", sampled),
    KERNLET_ROW(gather_texels, "N=bfffwwww", sampled),

    KERNLET_ROW(watch, "-=bwqqq", guarded | effect | numbered),
    KERNLET_ROW(call, "*=b*", guarded),
    KERNLET_ROW(result, "-=*", effect),

    KERNLET_ROW(ballot, "w=b", subgroup),
    KERNLET_ROW(shuffle, "N=Nw", subgroup),
    KERNLET_ROW(reduce, "N=NNw", subgroup | combines),
    KERNLET_ROW(scan, "N=NNw", subgroup | combines),
    KERNLET_ROW(matrix_product, "N=wwwN+", subgroup | library),
    KERNLET_ROW(matrix_f16, "f=wwwwwwffff", subgroup),
    KERNLET_ROW(matrix_f16_short, "w=wwwwwwww", subgroup),
    KERNLET_ROW(matrix_f16_half, "f=wwwffff", subgroup),
    KERNLET_ROW(matrix_bf16, "f=wwwwwwffff", subgroup),
    KERNLET_ROW(matrix_f32, "f=ffffffffffffffff", subgroup | library),
    KERNLET_ROW(matrix_tf32, "f=ffffffffff", subgroup),
    KERNLET_ROW(matrix_f64, "F=FFFFFFF", subgroup),
    KERNLET_ROW(matrix_f64_half, "F=FFFF", subgroup),
    KERNLET_ROW(matrix_s8, "w=wwwwwwwwww", subgroup),
    KERNLET_ROW(matrix_u8, "w=wwwwwwwwww", subgroup),
    KERNLET_ROW(lane_barrier, "-=", subgroup | effect),
    KERNLET_ROW(active_lanes, "w=", subgroup),
    KERNLET_ROW(shuffle_among, "N=wNw", subgroup),
    KERNLET_ROW(shuffle_xor, "N=Nw", subgroup),

    KERNLET_ROW(tile_product, "N=*", numbered),
    KERNLET_ROW(tile_move, "N=wwwwN+", numbered),

    KERNLET_ROW(start_product_f16, "f=bbbwwww*", effect),
    KERNLET_ROW(start_product_bf16, "f=bbbwwww*", effect),
    KERNLET_ROW(start_product_tf32, "f=bbbwwwwf+", effect),
    KERNLET_ROW(start_product_s8, "w=bbbwwww+", effect),
    KERNLET_ROW(start_product_u8, "w=bbbwwww+", effect),
    KERNLET_ROW(spare_copy, "N=N"),
    KERNLET_ROW(begin_products, "-=", effect),
    KERNLET_ROW(batch_products, "-=", effect),
    KERNLET_ROW(await_products, "-=w", effect),
    KERNLET_ROW(batch_copies, "-=", effect),
    KERNLET_ROW(await_copies, "-=w", effect),
    KERNLET_ROW(publish_staging, "-=", effect),

    KERNLET_ROW(group_fence, "-=", effect),
    KERNLET_ROW(device_fence, "-=", effect),
    KERNLET_ROW(meet, "b=b", effect),
    KERNLET_ROW(overlap, "-=b", guarded | effect),
};
// clang-format on

#undef KERNLET_GIVES
#undef KERNLET_OF_INTEGERS
#undef KERNLET_AT_MOST
#undef KERNLET_ROW

static_assert(std::size(table) == std::size_t(Op::overlap) + 1 &&
              std::ranges::is_sorted(table, {}, &Operation::op));

} // namespace rows
} // namespace

std::span<const Operation> operations() { return rows::table; }

std::string_view name_of(Type type) {
    constexpr std::string_view names[] = {"none", "bool", "u32", "u64", "f32", "f64"};
    return names[std::size_t(type)];
}

} // namespace kernlet::compiler::flat
