#pragma once

#include "compiler/stages.hpp"

#include <set>

namespace kernlet::compiler::flat {

/// Runs the next four until they find nothing more. `room` is for `loops_to_unroll`.
void optimize(Code& code, Stages& stages, std::size_t room = 0);

/// Turns the thread's own variables whose addresses are all fixed into values.
void promote_variables(Code& code);

/// Builds the code again without what is dead, constant or repeated, and with the loops in
/// `unrolled` written out round by round.
void simplify(Code& code, const std::set<BlockId>& unrolled = {});

/// The short innermost loops with a known count that index a thread's own array or a table.
/// Unrolled, those become registers and constants. Other loops with a known count are chosen while
/// the code stays within `room` nodes.
std::set<BlockId> loops_to_unroll(const Code& code, std::size_t room);

/// Computes both sides of each branch whose arms are short and harmless, as those of `a || b` often
/// are. Says whether it found any, after which the code needs `simplify`.
bool select_instead_of_branching(Code& code);

/// Moves a load of read-only memory before a loop in which its address stays the same. A C++
/// compiler does not, because of its guard.
void hoist_loads(Code& code);

/// Gives each value that changes in a loop, and is used after it, a `hold` for those uses. Lanes
/// that leave in different rounds each keep their last value there.
void hold_loop_values(Code& code);

} // namespace kernlet::compiler::flat
