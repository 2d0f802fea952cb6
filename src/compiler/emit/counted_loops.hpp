#pragma once

#include "compiler/emit/speller.hpp"

namespace kernlet::compiler::emit {

/// An innermost loop that counts up to a limit, with indices that move by a fixed amount in each
/// round. Its first and last round then show whether their bounds checks pass in all of them. On
/// cpu such a loop has a second form without those checks.
struct CountedLoop {
    BlockId latch = 0;
    /// The comparisons that the second form takes for true.
    std::set<Value> settled;
    /// Statements, and then a bool that says whether the second form may run. They need the
    /// header's parameters of the first round.
    std::string first_round, test;
};

/// By their headers.
using CountedLoops = std::map<BlockId, CountedLoop>;

/// None on cuda, and none for a debugger, which should meet each line in one place.
CountedLoops find_counted_loops(Speller& speller);

} // namespace kernlet::compiler::emit
