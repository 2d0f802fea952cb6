#pragma once

#include "compiler/flat/code.hpp"

#include <algorithm>
#include <map>

namespace kernlet::compiler::flat {

/// Past this many units between neighbouring lanes, a step is taken for a negative one.
inline constexpr std::uint32_t longest_step = 1 << 16;

/// How threads share a vector. With one lane, each runs alone.
struct Lanes {
    std::uint32_t count = 1;
    /// Whether lanes run along x through neighbouring groups, rather than through one group.
    bool rows = false;
    /// The axis along which a lane's position is its neighbour's plus 1, with the others the same.
    /// Nothing if a vector spans several rows of its group.
    std::optional<std::size_t> axis;
    Extent group_size{};
    /// Whether every lane of every vector has a thread.
    bool are_whole = true;

    std::uint32_t group_vectors() const { return (volume(group_size) + count - 1) / count; }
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
    /// Whether lanes arrive at different times.
    bool joins = false;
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
