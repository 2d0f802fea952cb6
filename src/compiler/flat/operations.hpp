#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string_view>

namespace kernlet::compiler::flat {

/// An integer has no sign: its operations do. One of 8 or 16 bits, and the bits of a 16-bit float,
/// lie in a u32 whose other bits are zero.
enum class Type : std::uint8_t { none, boolean, u32, u64, f32, f64 };

inline bool is_float(Type type) { return type >= Type::f32; }
inline unsigned width_of(Type type) {
    return type == Type::boolean ? 1 : type == Type::u64 || type == Type::f64 ? 64 : 32;
}
inline std::uint64_t ones_of(Type type) { return ~0ULL >> (64 - width_of(type)); }
std::string_view name_of(Type type);

/// operations.cpp has a row for each, in this order. Every operation is defined for all operands,
/// except as noted.
enum class Op : std::uint8_t {
    // These belong to no block.
    constant,
    input,     // `which` is an Input plus the axis
    argument,  // `which` of its function's
    length,    // of the array at `access`: a buffer's size less the offset, over the stride
    start,     // the address of the region of `access`
    unwritten, // a zero that stands for garbage, in the variable of the region `which`

    parameter, // of its block
    copy,
    trusted, // a copy that is no garbage; `follow_unwritten` removes both
    hold,    // a copy for use after the loop whose header is `which`; see `hold_loop_values`
    extract, // `which` of a node's several results

    add,
    subtract,
    multiply, // of floats, it may be fused with a sum
    divide,   // an integer divisor is neither 0 nor, with the lowest dividend, -1
    divide_signed,
    remainder,
    remainder_signed,
    bit_and,
    bit_or,
    bit_xor,
    shift_left, // the amount is below the width
    shift_right,
    shift_right_signed,
    equal,
    less,
    less_signed,
    less_equal,
    logical_not,
    select, // condition, if true, if false
    bitcast,
    convert, // to a float, or between integers
    convert_signed,
    chop, // from a float; outside the integer's range it gives any number
    chop_signed,
    negate,
    absolute,
    minimum, // NaN loses
    maximum,
    minimum_signed,
    maximum_signed,
    high_product,
    count_bits,
    leading_zeros,
    reverse_bits,
    dot_signed, // of the four bytes in each word
    dot_unsigned,
    dot_mixed,
    floor,
    ceil,
    rint,
    trunc,
    sqrt,
    rsqrt,            // on cuda it may read a subnormal number as zero
    fma,              // fused where the processor can
    fused,            // always
    rounded_product,  // never
    quick_reciprocal, // these may take subnormal numbers for zero
    quick_exp2,
    quick_log2, // these three are for cuda
    quick_sin,
    quick_cos,
    to_half,
    to_halves, // on cuda: the lower half of a word, and the upper
    from_half,

    // The library makes these of the ones above.
    to_signed, // the nearest integer towards zero in the range, and 0 for NaN
    to_unsigned,
    sin,
    cos,
    tan,
    asin,
    acos,
    atan,
    sinh,
    cosh,
    tanh,
    asinh,
    acosh,
    atanh,
    atan2,
    pow,
    exp,
    log,
    exp2,
    log2,
    fmod,
    ldexp,
    fraction_of,
    significand_of,
    exponent_of,

    // On the vectors of `cpu`. A scalar stands for a vector that has it in every lane.
    ramp,      // the first lane, and the constant that each further one adds
    lane,      // vector, position
    with_lane, // vector, position, value
    permute,   // vector, then the constant position for each lane
    lane_bits, // a bit for each lane of a bool

    // Each of these starts with a guard: where that is false it does nothing, and gives zeros.
    // An index and an inner offset follow; see Access.
    load,              // `count` results
    load_or,           // on cuda: then what it gives in place of zero
    store,             // `count` values
    gather,            // a load by each lane; then which lanes are active: others may load or not
    scatter,           // a store by each lane that is active; the same, then the values
    load_lanes,        // 2 or 4 words for every lane; then the further bytes to those of each
    load_tiles,        // of a matrix: lane `l` names line `l % 8` of tile `l / 8`
    load_tiles_turned, // the same, transposed
    atomic_load,
    atomic_store,
    atomic,       // leaves the `combiner` of what it finds and its value, and gives the first
    compare_swap, // expected, value
    prefetch,     // no access, wherever it points
    start_copy, // on cuda: `count` words to an address in group memory, or if the last holds zeros
    tile_load,  // then a Window (tiles/window.hpp); gives the thread's share
    tile_store, // then a Window and the share

    // These too. `access` names a texture, and `which` the region of a sampler.
    read_texel,      // x, y, z or the layer, level
    write_texel,     // the same, then four channels
    texel_offset,    // the same; all ones outside the texture
    texture_size,    // level; gives the width, the height, the depth or the layers, and the levels
    sample,          // u, v, w or the layer, three offsets, level
    sample_gradient, // the same with two gradients for the level
    gather_texels,   // the same with a channel

    watch,  // guard, thread, value, start, offset: tells the host of Sites::events[`which`]
    call,   // guard, then the arguments of `callee`; `count` results
    result, // what a function gives, as its last node

    // Among the active lanes of a subgroup. A whole one reduces neighbours first, as Apple's do.
    ballot,
    shuffle,        // value, lane
    reduce,         // value, identity, and the constant length of the runs of lanes; by `combiner`
    scan,           // the same, of the lanes before each
    matrix_product, // on cpu: the constants m, n and k, then a, b and c
    matrix_f16,     // on cuda: the registers of a, b and c
    matrix_f16_short,
    matrix_f16_half, // with half as many steps along k
    matrix_bf16,
    matrix_f32,
    matrix_tf32,
    matrix_f64,
    matrix_f64_half, // with half as many rows
    matrix_s8,
    matrix_u8,
    lane_barrier,
    active_lanes,  // on cuda, a bit for each
    shuffle_among, // on cuda: those bits, value, lane
    shuffle_xor,   // on cuda, among all 32: value, distance

    // On the shares of Code::tiles. No such operation is left after `lower_tiles`.
    tile_product, // a, b and c
    tile_move,    // the constants of a Picking (tiles/places.hpp), and a share; gives another's

    // On cuda. Work that has started joins a batch, and a wait leaves a constant number of those.
    // A product is of four subgroups: whether to add to c, whether a and whether b lies across k,
    // two words that describe b, two for a or its four registers, and c. It overwrites that c.
    start_product_f16,
    start_product_bf16,
    start_product_tf32,
    start_product_s8,
    start_product_u8,
    spare_copy,     // one that may be overwritten
    begin_products, // after the last write to their registers
    batch_products,
    await_products,
    batch_copies,
    await_copies,
    publish_staging, // lets products see what the thread has written to group memory

    group_fence, // `which` has a bit for each execution::Memory that a fence names
    device_fence,
    meet,    // on cuda, a barrier from any place: whether any thread's operand is true
    overlap, // on cuda: guard; lets the next launch start, and waits for the last to end
};

/// The constant operands of a node, for its operation to compute.
struct Known {
    /// Of the first operand.
    Type from = Type::none;
    Type to = Type::none;
    std::uint64_t a = 0, b = 0, c = 0;
};

/// The most that the last two operands of a node can be, which are u32s.
struct Bounds {
    std::uint64_t a = 0, b = 0;
    bool by_constant = false;
};

struct Operation {
    enum Trait : std::uint16_t {
        /// Its result follows from its operands.
        pure = 1,
        /// It takes a cycle or two.
        quick = 2,
        commutes = 4,
        ambient = 8,
        guarded = 16,
        addresses = 32,
        image = 64,
        subgroup = 128,
        /// It must run even if nothing uses its result.
        effect = 256,
        /// It reads `which`, or `combiner`.
        numbered = 512,
        combines = 1024,
        /// No emitter knows it.
        library = 2048,
        vector = 4096,
    };

    Op op;
    std::string_view name;
    /// The result's type, "=", and the operands'. b, w, q and f are bool, u32, u64 and f32, and "-"
    /// is none. Any other letter stands for one type throughout: A for any, N and n for a number,
    /// I, i and j for an integer, L for an integer or a bool, and F for a float. "+" repeats the
    /// last any number of times, and "*" is any further operands.
    std::string_view types;
    std::uint16_t traits = 0;
    /// Its result's bits, which may be too many. Nothing where it is left to the next compiler.
    std::optional<std::uint64_t> (*compute)(const Known&) = nullptr;
    /// The most that its result can be, if that is a u32.
    std::uint64_t (*bound)(const Bounds&) = nullptr;
};

std::span<const Operation> operations();
inline const Operation& row_of(Op op) { return operations()[std::size_t(op)]; }
inline std::string_view name_of(Op op) { return row_of(op).name; }
inline bool has(Op op, Operation::Trait trait) { return (row_of(op).traits & trait) != 0; }

inline bool is_ambient(Op op) { return has(op, Operation::ambient); }
inline bool is_pure(Op op) { return has(op, Operation::pure); }
inline bool is_quick(Op op) { return has(op, Operation::quick); }
inline bool is_guarded(Op op) { return has(op, Operation::guarded); }
inline bool has_address(Op op) { return has(op, Operation::addresses); }
inline bool is_image(Op op) { return has(op, Operation::image); }
inline bool is_subgroup(Op op) { return has(op, Operation::subgroup); }
inline bool is_division(Op op) { return op >= Op::divide && op <= Op::remainder_signed; }
inline bool is_elementary(Op op) { return op >= Op::sin && op <= Op::exponent_of; }
inline bool is_atomic(Op op) { return op >= Op::atomic_load && op <= Op::compare_swap; }
inline bool is_tile_operation(Op op) {
    return op == Op::tile_load || op == Op::tile_store || op == Op::tile_product ||
           op == Op::tile_move;
}
inline bool starts_product(Op op) {
    return op >= Op::start_product_f16 && op <= Op::start_product_u8;
}
inline bool is_matrix(Op op) { return op >= Op::matrix_product && op <= Op::matrix_u8; }

} // namespace kernlet::compiler::flat
