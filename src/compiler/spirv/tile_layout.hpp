#pragma once

#include <cstdint>

namespace kernlet::compiler::spirv {

/// Which elements of a *tile*, a matrix that a whole group holds, each thread has on cuda and cpu.
///
/// A thread holds every element where one of its own rows meets one of its own columns, row by row.
/// Bands of rows go round the subgroups that lie below each other. Those that lie side by side each
/// take one stretch of the columns. Subgroups that are left over are *spare*, and repeat the first.
struct TileLayout {
    std::uint32_t rows = 0, columns = 0;
    /// In subgroups.
    std::uint32_t down = 1, across = 1;
    std::uint32_t band = 16;
    /// A subgroup's lanes lie so many side by side, and each has `run` neighbouring columns.
    std::uint32_t lanes_across = 4, run = 2;

    std::uint32_t lanes_down() const { return 32 / lanes_across; }
    std::uint32_t own_rows() const { return rows / down / lanes_down(); }
    std::uint32_t own_columns() const { return columns / across / lanes_across; }
    std::uint32_t share() const { return own_rows() * own_columns(); }
    /// The threads that are not spare.
    std::uint32_t owners() const { return 32 * down * across; }

    /// Whether each thread has the same rows in both.
    bool shares_rows(const TileLayout& other) const {
        return rows == other.rows && down == other.down && band == other.band &&
               lanes_across == other.lanes_across;
    }
    bool operator==(const TileLayout&) const = default;
};

} // namespace kernlet::compiler::spirv
