#include "backends/cpu/row.hpp"

#include <algorithm>

namespace kernlet::backend::cpu {

void run_rows(Row* row, bool of_threads, const execution::Share& share, std::uint8_t* memory,
              Checker* checker) {
    const execution::Index3 groups = share.block->groups, size = share.block->group_size;
    execution::Index3 group = execution::unflatten(share.begin, groups);
    for (std::uint64_t left = share.end - share.begin, count = 0; left != 0; left -= count) {
        count = std::min<std::uint64_t>(groups.x - group.x, left);
        if (!of_threads) {
            row(share.block, memory, checker, group.x, group.x + count, group.y, group.z);
        } else {
            // Groups that lie side by side are a band of long rows. A share that has a part of a
            // band takes that part of its rows, to stream through memory.
            const std::uint64_t rows = std::uint64_t{size.y} * size.z, before = group.x * rows;
            std::uint32_t line = before == 0 ? 0 : before / groups.x;
            for (std::uint64_t x = before - std::uint64_t{line} * groups.x, rest = count * rows;
                 rest != 0; x = 0, ++line) {
                const std::uint64_t width = std::min(groups.x - x, rest);
                row(share.block, memory, checker, x * size.x, (x + width) * size.x,
                    group.y * size.y + line % size.y, group.z * size.z + line / size.y);
                rest -= width;
            }
        }
        group.x += count - 1;
        execution::advance(group, groups);
    }
}

} // namespace kernlet::backend::cpu
