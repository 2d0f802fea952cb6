#pragma once

#include "compiler/flat/facts.hpp"
#include "compiler/flat/passes/cpu/divergence.hpp"
#include "compiler/flat/passes/passes.hpp"
#include "core/sites.hpp"

/// From code for one thread to code for a row of them. passes.cpp lists these in order.
namespace kernlet::compiler::flat {

/// Brings optimized code to what `write_llvm` takes, and completes `program`.
void lower_for_cpu(Code& code, Program& program, Sites& sites, const Environment& host,
                   Stages& stages);

/// Tells the host's checker where a value that nothing wrote, or that comes from an inactive lane,
/// is stored to a buffer, decides a branch or makes an address. It may add bindings.
void follow_unwritten(Code& code, Program& program, Sites& sites);

/// Tells the host's checker of each access, barrier and fence.
void watch_threads(Code& code, const Program& program, Sites& sites, bool has_lanes);

/// Moves a load of read-only memory before a loop in which its address stays the same. LLVM does
/// not, because of its guard.
void hoist_loads(Code& code);

/// Gives each value that changes in a loop, and is used after it, a `hold` for those uses. Lanes
/// that leave in different rounds each keep their last value there.
void hold_loop_values(Code& code);

/// Whether the end of a loop hangs on what the loop reads of other threads' writes.
bool may_spin(const Code& code);

/// The fastest way to run this code on the processor. It needs `hold_loop_values`.
Lanes choose_lanes(const Code& code, const Facts& facts, const Environment& host);

/// A row's *interior* is a stretch in which all that depends on the thread's position goes as
/// expected: `x < width` and the bounds checks pass, `min(x + 1, last)` does not clamp, and
/// `x % width` does not wrap. There a kernel makes no such test, and its indices step with the
/// lane.
struct Interior {
    /// A function of a count. It gives how many of so many threads, from this one on, are such a
    /// stretch, and then the inputs from `first_given` on, which hold for all of them.
    Code reach;
    /// The kernel as it runs there.
    Code code;
};

/// Nothing where there is nothing to gain. `lanes` run in rows.
std::optional<Interior> find_interior(Code code, const Lanes& lanes, Stages& stages);

/// An innermost loop may count up to a limit, with indices that move by a fixed amount in each
/// round. Its first and last round then show whether their bounds checks pass in all of them. This
/// gives such a loop a second form without those checks.
void count_loops(Code& code, const Lanes& lanes);

/// Makes code for a vector of threads, whose branches all lanes take together. Its inputs are its
/// first lane's. An access that differs between lanes becomes a `gather` or a `scatter`, and a
/// thread's own memory lies lane beside lane. It needs `expand_library`.
void run_across_lanes(Code& code, const Lanes& lanes, Library& library);

/// Makes plain loads and stores of those where lanes lie side by side, or turn out to as it runs.
/// It leaves only the gathers that the processor has.
void choose_accesses(Code& code, Library& library, const Environment& host);

/// Makes a function that runs one vector up to its next barrier. It gives `ended` if there is none.
/// It takes 0, or what it gave last time, and the vector's number among the group's `vectors`. What
/// lives over a barrier is kept in group memory.
void split_at_barriers(Code& code, std::uint32_t vectors);

/// Puts a kernel in the loops that run a row. The arguments are the first x and the one after the
/// last, y and z: of threads if `lanes` run in rows, and else of groups.
void loop_over_row(Code& code, const Lanes& lanes, const std::optional<Interior>& interior);

/// Turns guards into branches, except those of loads and stores where they are very many. Atomic
/// operations on group memory, which one thread of the host has to itself, become plain ones.
void branch_on_guards(Code& code);

} // namespace kernlet::compiler::flat
