#pragma once

#include "compiler/flat/library/library.hpp"
#include "compiler/stages.hpp"

#include <set>

namespace kernlet::compiler::flat {

/// How far loops are unrolled.
struct Unrolling {
    /// For those that gain only by losing their tests: in nodes, what all the code and what one
    /// loop may grow to.
    std::size_t room = 0, each = 0;
    bool with_barriers = false;
    /// The same for any loop, and its rounds.
    std::size_t most_in_all = 20'000, most = 1500, rounds = 64;
};

/// Runs the next five until they find nothing more.
void optimize(Code& code, Stages& stages, const Unrolling& unrolling = {});

/// Turns the thread's own variables whose addresses are all fixed into values.
void promote_variables(Code& code);

/// Builds the code again without what is dead, constant or repeated, and with the loops in
/// `unrolled` written out round by round.
void simplify(Code& code, const std::set<BlockId>& unrolled = {});

/// Leaves one of the parameters of a block that are equal in every round, as are those of a tile
/// with one number in each row. The code then needs `simplify`.
void merge_parameters(Code& code);

/// Drops each load that repeats an earlier one of its block, with no effect between them.
void reuse_loads(Code& code);

/// The short innermost loops with a known count that index a thread's own array or a table.
/// Unrolled, those become registers and constants. Other loops with a known count are chosen as
/// `unrolling` allows.
std::set<BlockId> loops_to_unroll(const Code& code, const Unrolling& unrolling);

/// Computes both sides of each branch whose arms are short and harmless, as those of `a || b` often
/// are. Says whether it found any, after which the code needs `simplify`.
bool select_instead_of_branching(Code& code);

/// Whether it takes one small value, which need not be in a buffer.
bool may_lie_in_launch(const Binding& binding);

/// Fills in `program.slots`, and what each binding's region says of its slot.
void lay_out_launch(Code& code, Program& program, Target target);

/// Makes loads from the block of parameters of each `length`, `group_count` and `last_wanted`. With
/// `are_lengths_short`, no buffer has 2^31 times its slot's alignment.
void read_launch(Code& code, const Program& program, bool are_lengths_short);

/// Replaces the operations that the target has no instruction for, by their code or by a call of
/// it. It needs `lay_out_launch`.
void expand_library(Code& code, Library& library, const Program& program,
                    const Environment& environment);

/// What a function that runs a piece of a kernel gives when no piece is left.
inline constexpr std::uint32_t ended = ~0U;

/// Cuts a long kernel into functions, since the next compiler's time grows with the square of a
/// function's length. On cuda it cuts no loop, and no kernel whose threads meet: they would no
/// longer keep in step. Parts cost registers there, so it makes several or none.
void cut_into_parts(Code& code, Target target);

/// Some of a kernel's nodes, those in the deepest loops first.
std::vector<Value> deepest_first(const Code& code, bool (*is_wanted)(const Node&));

} // namespace kernlet::compiler::flat
