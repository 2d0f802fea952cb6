#pragma once

#include "compiler/flat/code.hpp"

#include <algorithm>
#include <map>
#include <optional>

namespace kernlet::compiler::flat {

/// What a kernel does anywhere.
struct Facts {
    explicit Facts(const Code& code);

    bool barriers = false, subgroups = false, group_memory = false, images = false, loops = false;
    /// Whether it reads its place in the group, or the group's in the grid.
    bool group_ids = false;
    /// Whether it has fences or volatile accesses, by which threads read each other's writes.
    bool shares_buffers = false;
    /// Whether it both reads and writes a group variable between two barriers. On a GPU, the lanes
    /// of a subgroup then see each other's steps in order.
    bool may_need_lockstep = false;
    std::uint64_t thread_memory = 0;
    std::size_t accesses = 0;
};

/// Whether the end of a loop hangs on what the loop reads of other threads' writes.
bool may_spin(const Code& code);

/// How threads share a vector. With one lane, each runs alone.
struct Lanes {
    std::uint32_t count = 1;
    /// Whether lanes run along x through neighbouring groups, rather than through one group.
    bool rows = false;
    /// The axis along which a lane's position is its neighbour's plus 1, with the others the same.
    /// Nothing if a vector spans several rows of its group.
    std::optional<std::size_t> axis;
    Extent group_size{};
};

/// How a value differs between the lanes of a vector.
struct Shape {
    bool varying = false;
    /// If it is not varying, it is the first lane's value plus `step` for each further lane.
    std::uint32_t step = 0;
    /// So many of the lowest bits of the first lane's value are zero.
    std::uint8_t zeros = 0;

    bool is_uniform() const { return !varying && step == 0; }
    bool operator==(const Shape&) const = default;
};

/// How a vector runs one block. Where lanes part, it runs the targets in order, and the lanes for
/// later ones wait.
struct Flow {
    /// The later blocks for which lanes may be waiting, each with the last block that sent any.
    std::map<BlockId, BlockId> waiting;
    /// Whether lanes ever wait for this block, and whether they arrive at different times.
    bool collects = false, joins = false;
    bool may_be_empty = false;
    /// Whether it is skipped when no lane is active. A short block is not worth the test.
    bool tested = false;
    /// For a header, whether lanes may leave the loop in different rounds.
    bool diverges = false;

    /// Where the vector goes on when some lanes have just gone to `target`.
    BlockId next(BlockId target = no_block) const {
        return waiting.empty() ? target : std::min(target, waiting.begin()->first);
    }
};

/// Whether lanes may leave the loops of a `hold` in different rounds. If not, it is a plain copy.
bool parts_lanes(const Node& hold, const Loops& loops, const std::vector<Flow>& flows);

/// The shape of each value and the flow of each block, after Moll and Hack, "Partial Control-Flow
/// Linearization". With more than one lane it needs `hold_loop_values`.
struct Divergence {
    Divergence(const Code& code, const Lanes& lanes);

    std::vector<Shape> shapes;
    std::vector<Flow> flows;
};

} // namespace kernlet::compiler::flat
