#pragma once

#include "compiler/flat/code.hpp"

/// Where a value that nothing has written may go.
namespace kernlet::compiler::flat {

struct Carriers {
    /// `sources` are the regions that may hold such values from the start.
    Carriers(const Code& code, std::vector<bool> sources, bool of_shuffles);

    /// For each value and each region, whether it may be or hold one.
    std::vector<bool> values, regions;
    /// For each value, whether it may be an Op::unwritten that nothing has read yet.
    std::vector<bool> unread;
    /// A branch whose sides have no effect only chooses the parameters of the block where they
    /// meet, as a selection would. For each such block, those branches.
    std::vector<std::vector<BlockId>> choosers;
    std::vector<bool> only_chooses;
};

} // namespace kernlet::compiler::flat
