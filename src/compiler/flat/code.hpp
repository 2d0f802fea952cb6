#pragma once

#include <kernlet/shape.hpp>

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

/// A kernel as `cuda` and `cpu` get it: one function of scalar operations, in SSA form.
namespace kernlet::compiler::flat {

/// An integer has no sign: its operations do. One of 8 or 16 bits, and the bits of a 16-bit float,
/// lie in a u32 whose other bits are zero.
enum class Type : std::uint8_t { none, boolean, u32, u64, f32, f64 };

inline bool is_float(Type type) { return type >= Type::f32; }
inline unsigned width_of(Type type) {
    return type == Type::boolean ? 1 : type == Type::u64 || type == Type::f64 ? 64 : 32;
}

/// A position in Code::nodes.
using Value = std::uint32_t;
/// A position in Code::blocks.
using BlockId = std::uint32_t;
inline constexpr BlockId no_block = ~0U;

/// Every operation is defined for all operands, except as noted.
enum class Op : std::uint8_t {
    // These belong to no block.
    constant, // `bits`
    input,    // `bits` is an Input plus the axis
    length,   // of the array at `access`: a buffer's size less the offset, over the stride

    parameter, // of its block
    copy,
    hold,    // a copy for use after the loop whose header is `bits`; see `hold_loop_values`
    extract, // result number `bits` of a node with several

    add,
    subtract,
    multiply,
    divide, // an integer divisor is neither 0 nor, with the lowest dividend, -1
    divide_signed,
    remainder,
    remainder_signed,
    bit_and,
    bit_or,
    bit_xor,
    shift_left, // the amount is below the width, and of the same type
    shift_right,
    shift_right_signed,
    equal,
    less,
    less_signed,
    less_equal, // of floats
    logical_not,
    select, // condition, if true, if false
    bitcast,
    convert, // to a float, or between integers
    convert_signed,
    call, // of the pure function `name` of the kernel library

    // Each of these starts with a guard: where that is false it does nothing, and gives zeros.
    load,   // guard, index, inner; `count` results, through the function `name` if it has one
    store,  // guard, index, inner, `count` values
    atomic, // guard, index, inner, then the operands of the function `name`
    image,  // guard, then the operands of `name`; `bits` is the sampler's region; `count` results

    // Among the active lanes of a subgroup.
    ballot,
    shuffle, // value, lane
    reduce,  // value, identity; with the operator `name`, in runs of `bits` lanes
    scan,    // the same, of the lanes before each
    matrix,  // the operands of the function `name<bits>`, for cooperative matrices; `count` results
    lane_barrier,

    fence, // `bits` is 1 if it reaches past the group
};

inline bool is_ambient(Op op) { return op <= Op::length; }
inline bool is_pure(Op op) { return op <= Op::call; }
inline bool has_address(Op op) { return op >= Op::load && op <= Op::atomic; }
inline bool is_subgroup(Op op) { return op >= Op::ballot && op <= Op::lane_barrier; }

/// Each has three axes, but for the last two.
enum Input : std::uint8_t {
    global_id = 0,
    local_id = 3,
    group_id = 6,
    group_count = 9,
    last_wanted = 12,
    local_index = 15,
    first_given = 16, // and those after it: see emit/interior.hpp
};

inline constexpr std::uint32_t subgroup_size = 32;

/// Something that a kernel can address.
struct Region {
    enum class Kind : std::uint8_t { buffer, texture, sampler, group, thread, table };

    Kind kind = Kind::thread;
    /// For the first three kinds, the position among Program::bindings.
    std::uint32_t binding = 0;
    /// For the others, in bytes.
    std::uint64_t size = 0;
    bool writable = true;
    /// The variable's, for messages.
    std::string name;
    /// Of a table.
    std::string bytes;
};

/// `count` elements at the byte `offset + index * stride + inner` of a region. That sum does not
/// wrap and lies within the region, wherever the guard is true.
struct Access {
    std::uint32_t region = 0;
    /// Of one element. A bool is a byte with all its bits alike.
    std::uint8_t bytes = 0;
    /// What the sum is a multiple of.
    std::uint8_t alignment = 1;
    /// Whether other groups may write it meanwhile.
    bool is_volatile = false;
    std::uint64_t offset = 0;
    std::uint64_t stride = 0;

    bool operator==(const Access&) const = default;
};

struct Node {
    Op op = Op::constant;
    Type type = Type::none;
    std::vector<Value> in;
    std::uint64_t bits = 0;
    /// A string literal.
    std::string_view name;
    Access access;
    std::uint32_t count = 1;
    BlockId block = 0;
    std::uint32_t line = 0;
};

/// Whether a node must run even if nothing uses its result.
inline bool has_effect(const Node& node) {
    return node.type == Type::none || node.op == Op::atomic;
}

/// Whether a node is pure, and takes a cycle or two.
inline bool is_quick(const Node& node) {
    if (node.op == Op::call) {
        return node.name == "minimum" || node.name == "maximum" || node.name == "absolute" ||
               node.name == "negate";
    }
    return is_pure(node.op) && (node.op < Op::divide || node.op > Op::remainder_signed);
}

struct Edge {
    BlockId to = no_block;
    /// One for each of the target's parameters.
    std::vector<Value> arguments;
};

struct Block {
    std::vector<Value> parameters;
    std::vector<Value> nodes;
    /// None at the end, two for a branch: the first is taken if `condition` is true.
    std::vector<Edge> edges;
    Value condition = 0;
    /// Whether the group meets before it takes the one edge.
    bool barrier = false;
    /// The nearest block that every way here passes.
    BlockId dominator = 0;
    /// A position in Code::calls.
    std::uint32_t call = 0;
    /// Of its branch or barrier.
    std::uint32_t line = 0;
};

/// A call that was inlined. The first is the entry point.
struct Call {
    std::string function;
    std::uint32_t caller = 0;
    std::uint32_t line = 0;
};

/// The blocks are in the source's order, and only the last can be without an edge. Every edge leads
/// forward, except one for each loop: from its last block, the latch, to its first, the header. The
/// one other edge to a header is the only edge of the block before it.
struct Code {
    std::vector<Node> nodes{1};
    std::vector<Block> blocks;
    std::vector<Region> regions;
    std::vector<Call> calls;
    /// Whether a block never holds nodes of two calls.
    bool keeps_calls = false;
    Extent group_size{};

    const Node& operator[](Value value) const { return nodes[value]; }
    bool is_constant(Value value, std::uint64_t bits) const {
        return nodes[value].op == Op::constant && nodes[value].bits == bits;
    }
    /// Whether a load, store or atomic operation has the same address in every thread and round.
    bool has_fixed_address(const Node& node) const {
        return is_constant(node.in[1], 0) && is_constant(node.in[2], 0);
    }
    const Region& region_of(const Node& node) const { return regions[node.access.region]; }
    bool dominates(BlockId block, BlockId later) const;
    /// The most that a u32 can be in any lane, active or not.
    std::uint32_t upper_bound(Value value, int depth = 6) const;
};

/// A parameter of a loop's header, to which each round adds `increment`. Both are 0 for none.
struct Counter {
    Value first = 0, increment = 0;
};

/// The loops of a Code, each named by its header.
struct Loops {
    explicit Loops(const Code& code);

    bool contains(BlockId header, BlockId block) const {
        return block >= header && block <= latch[header];
    }
    Counter as_counter(const Code& code, Value value) const;

    /// For each block, its latch if it is a header, and else `no_block`.
    std::vector<BlockId> latch;
    /// For each block, the innermost loop that holds it, and for a header, the loop around that.
    std::vector<BlockId> innermost, outer;
};

} // namespace kernlet::compiler::flat
