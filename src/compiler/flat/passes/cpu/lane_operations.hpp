#pragma once

#include "compiler/flat/library/library.hpp"

/// What `run_across_lanes` makes of the operations that vectors lack.
namespace kernlet::compiler::flat {

/// Runs `body` with the position of each lane of a mask in turn, on what it gave for the last.
Terms for_each_lane(Term mask, const Terms& first,
                    const std::function<Terms(const Terms&, Term position)>& body);

/// A division of integers, for any operands in the lanes that are not active. `step` is the
/// dividend's, if it has one and the divisor is the same in all lanes.
Term divide_lanes(Op op, Term a, Term b, std::optional<std::uint32_t> step);

/// For the second operand of a shuffle, its value in each lane; none if that is not fixed.
using KnownLanes = std::map<Value, std::vector<std::uint32_t>>;

/// An operation of a subgroup, which is one vector. `node` is of `code`.
Term among_lanes(Library& library, const Code& code, const Node& node, const Terms& operands,
                 Term mask, KnownLanes& known);

/// A guess at how far above the first lane's an index is in each lane, where that is always the
/// same and is not one step for each lane. Else nothing.
std::vector<std::uint64_t> foresee_pattern(const Code& code, const std::vector<bool>& is_vector,
                                           Value index);

} // namespace kernlet::compiler::flat
