#pragma once

#include "compiler/flat/number.hpp"
#include "compiler/spirv/tile_layout.hpp"
#include "core/extent.hpp"

#include <algorithm>
#include <cstdint>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

/// A kernel as `cuda` and `cpu` get it: one function of scalar operations, in SSA form.
namespace kernlet::compiler::flat {

/// A position in Code::nodes.
using Value = std::uint32_t;
/// A position in Code::blocks.
using BlockId = std::uint32_t;
inline constexpr BlockId no_block = ~0U;

/// Each has three axes, up to `local_index`.
enum Input : std::uint8_t {
    global_id = 0,
    local_id = 3,
    group_id = 6,
    group_count = 9,
    last_wanted = 12,
    local_index = 15,
    /// On cuda, the blocks in a grid whose blocks loop over its groups.
    block_count,
    /// In code for a vector, how many of its lanes have a thread. The others are its first lane's.
    present_lanes,
    /// And those after it: see passes/cpu/interior.hpp.
    first_given,
};

inline constexpr std::uint32_t subgroup_size = 32;
/// On cuda, of a region that `is_staging`. Tensor cores swizzle by the bits of an address.
inline constexpr std::uint32_t staging_alignment = 1024;

/// Something that a kernel can address.
struct Region {
    enum class Kind : std::uint8_t {
        buffer,
        texture,
        sampler,
        /// The block of parameters.
        launch,
        /// All memory, from address 0.
        anywhere,
        group,
        thread,
        table,
    };

    Kind kind = Kind::thread;
    /// For the first three kinds, the position among Program::bindings.
    std::uint32_t binding = 0;
    /// For the last three, in bytes.
    std::uint64_t size = 0;
    bool writable = true;
    /// The variable's, for messages.
    std::string name;
    /// Of a table.
    std::string bytes;
    /// Where a binding's slot lies in the launch, and the size of a value that may come in it.
    std::uint64_t slot = 0, capacity = 0;
    /// Whether a kernel may take it that nothing else changes or reads the bytes that it touches.
    bool is_exclusive = false;
    /// Whether it is group memory through which the compiler moves tiles, and no variable.
    bool is_staging = false;
    /// Whether it only says which bytes of another have been written.
    bool is_shadow = false;
};

/// `count` elements at the byte `offset + index * stride + inner` of a region. That sum has
/// 64 bits, or in group memory on cuda 32. It lies within the region wherever the guard is true.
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
    /// If it is not 0, every lane of a vector makes the access, so many bytes after the last.
    std::uint64_t step = 0;

    /// Whether it lies on a way that few threads take, so that its code should be short.
    bool is_rare = false;

    bool operator==(const Access&) const = default;
};

struct Code;

struct Node {
    Op op = Op::constant;
    Type type = Type::none;
    std::vector<Value> in;
    /// Of a constant.
    std::uint64_t bits = 0;
    /// A position in the list that the operation names.
    std::uint32_t which = 0;
    Op combiner = Op::copy;
    Access access;
    std::uint32_t count = 1;
    std::shared_ptr<const Code> callee;
    BlockId block = 0;
    std::uint32_t line = 0;
};

inline bool names_region(Op op) {
    return has_address(op) || is_image(op) || op == Op::length || op == Op::start;
}

/// Whether a node must run even if nothing uses its result.
inline bool has_effect(const Node& node) {
    return node.type == Type::none || has(node.op, Operation::effect);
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
    /// Whether only tiles need that. A shader cannot count on it, so no check does.
    bool is_unseen = false;
    /// For a header, whether the next compiler should leave its loop as it is.
    bool stays_rolled = false;
    /// For a branch, the edge that it nearly always takes.
    std::optional<bool> expected;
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

/// What a function takes or gives.
struct Argument {
    Type type = Type::none;
    bool is_vector = false;
};

/// A matrix of which each thread of the group holds a share.
struct Tile {
    spirv::TileLayout layout;
    Number number;
    /// For the operands of a product. A relaxed one may cut float32 to 11 digits.
    bool is_signed = false, is_relaxed = false;
};

/// What a kernel or a function has besides its blocks.
struct Outline {
    /// Of a function.
    std::string name;
    std::vector<Argument> arguments;
    std::vector<Argument> results;
    /// Whether it is a function that has the regions of its kernel.
    bool is_part = false;
    std::vector<Region> regions;
    std::vector<Call> calls;
    /// Those of each operation on tiles follow each other, from its `which` on.
    std::vector<Tile> tiles;
    /// Whether a block never holds nodes of two calls.
    bool keeps_calls = false;
    /// Whether it is still as long as the shader made it, and so held to `input_limits`.
    bool is_limited = true;
    Extent group_size{};
    /// In each of its vectors. With 1 it has none.
    std::uint32_t lanes = 1;
    /// On cuda, how many each thread gets. With 0 the driver chooses.
    std::uint32_t registers = 0;
};

/// The blocks are in the source's order, and only the last can be without an edge. Every edge leads
/// forward, except one for each loop: from its last block, the latch, to its first, the header. The
/// one other edge to a header is the only edge of the block before it.
struct Code : Outline {
    Code(Outline outline = {}) : Outline(std::move(outline)) {}

    std::vector<Node> nodes{1};
    std::vector<Block> blocks;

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

/// Of each of a node's results.
std::vector<Type> result_types(const Node& node);

/// Visits each value that a block's nodes, its branch and its edges use.
template <class Visit> void for_each_operand(const Code& code, const Block& block, Visit visit) {
    for (const Value value : block.nodes) {
        std::ranges::for_each(code[value].in, visit);
    }
    visit(block.condition);
    for (const Edge& edge : block.edges) {
        std::ranges::for_each(edge.arguments, visit);
    }
}

inline bool has_parts(const Code& code) {
    return std::ranges::any_of(
        code.nodes, [](const Node& node) { return node.callee && node.callee->is_part; });
}

/// The regions that a node names, or one in a part that the code calls.
std::set<std::uint32_t> find_used_regions(const Code& code);

/// For each value, whether it is a vector: one that follows from a `ramp` or from the like.
std::vector<bool> find_vectors(const Code& code);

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
    /// The innermost loop that holds a block, other than one that the block starts.
    BlockId around(BlockId block) const {
        return latch[block] == no_block ? innermost[block] : outer[block];
    }
    Counter as_counter(const Code& code, Value value) const;

    /// For each block, its latch if it is a header, and else `no_block`.
    std::vector<BlockId> latch;
    /// For each block, the innermost loop that holds it, and for a header, the loop around that.
    std::vector<BlockId> innermost, outer;
};

} // namespace kernlet::compiler::flat
