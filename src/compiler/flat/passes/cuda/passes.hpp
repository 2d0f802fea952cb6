#pragma once

#include "compiler/flat/facts.hpp"
#include "compiler/flat/passes/passes.hpp"

/// From optimized code to code that PTX has an instruction for. passes.cpp lists these in order.
namespace kernlet::compiler::flat {

/// The first on which a launch can start while the last still runs.
inline constexpr std::uint32_t overlapping_capability = 90;

inline constexpr Unrolling unrolling_on_cuda{.room = 10'000, .each = 1000, .with_barriers = true};
/// One loop over a tile's elements that stayed would keep the tile out of registers everywhere.
inline constexpr Unrolling unrolling_for_tiles{
    .room = 10'000, .each = 1000, .most_in_all = 300'000, .most = 60'000, .rounds = 512};

/// Brings a kernel to what `write_ptx` takes. It needs `lay_out_launch`. As a rule a block is a
/// group, and no buffer has 2^31 elements. With `looping` neither holds: each block runs many
/// groups.
void lower_for_cuda(Code& code, const Program& program, const Environment& gpu, bool looping,
                    Stages& stages);

/// Replaces each comparison that the branches before it, or the ranges of its operands, decide.
void settle_comparisons(Code& code);

/// Has the lanes that reach a subgroup's operation by different ways reach it together, though some
/// on those ways leave a loop or return.
void rejoin_lanes(Code& code);

/// Keeps the elements of a thread's array in values during a loop that names each by a constant,
/// though other code indexes the array.
void lift_arrays(Code& code);

/// Makes products and shifts of divisions by constants.
void divide_by_constants(Code& code);

/// Gives a short loop a form that runs several rounds with one test, for as long as so many are
/// left.
void join_rounds(Code& code);

/// Adds the constants of each sum last, so that neighbouring addresses share their value and differ
/// in their offsets. `are_lengths_short` is as for `read_launch`.
void gather_constants(Code& code, const Program& program, bool are_lengths_short);

/// Converts two floats to halves in one instruction, which is also the faster for one. It takes
/// compute capability 8.0.
void pair_halves(Code& code);

/// Makes shuffles among the lanes that are active of `shuffle`, `reduce` and `scan`.
void expand_subgroups(Code& code);

/// Reads each small value once, into registers: from the launch, or from the buffer that stands in
/// for it.
void read_values_early(Code& code, const Program& program);

/// Cuts loads and stores into those of up to 16 aligned bytes, and moves narrow numbers as words.
void shape_accesses(Code& code);

/// Starts a kernel with what every launch does, and leaves it only the inputs that a block has:
/// `local_id`, `group_id` and `block_count`.
void enter_block(Code& code, std::uint32_t capability, bool looping);

/// Makes a `load_or` of a load, and of the select that gives a constant where its guard is false.
void load_with_defaults(Code& code);

/// Leaves one operation at most for each function of two bools, since the driver miscompiles more.
void reduce_logic(Code& code);

/// For each thread, if a multiprocessor is to hold so many such groups.
std::uint32_t most_registers(const Extent& group, std::uint32_t groups = 1);

/// Gives more registers to load into to a kernel with matrix products, or with long runs of loads,
/// unless `lower_tiles` has chosen their number.
void grant_registers(Code& code, Language language = {});

} // namespace kernlet::compiler::flat
