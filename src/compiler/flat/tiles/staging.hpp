#pragma once

#include "compiler/flat/tiles/places.hpp"
#include "compiler/flat/tiles/window.hpp"

namespace kernlet::compiler::flat {

/// How a tile lies in group memory, where it is *staged*. A line is a row, or else a column.
///
/// Lines that start in the same bank would be slow to read across. So they are either padded, or
/// cut into *panels* of `span` bytes a line, within which each line has its own order of the pieces
/// of 16 bytes. That is the swizzle which `wgmma` reads.
struct Staging {
    std::uint32_t rows = 0, columns = 0;
    Number number;
    bool by_rows = true;
    /// Whether its elements are float32, whatever `number` is.
    bool is_widened = false;
    /// 32, 64 or 128, or with 0 there are no panels.
    std::uint32_t span = 0;
    std::uint32_t padding = 0;

    std::uint32_t bytes() const { return is_widened ? 4 : number.bytes(); }
    std::uint32_t lines() const { return by_rows ? rows : columns; }
    std::uint32_t length() const { return by_rows ? columns : rows; }
    /// In bytes, from one line to the next.
    std::uint32_t pitch() const { return span != 0 ? span : length() * bytes() + padding; }
    std::uint32_t size() const;
};

/// One such tile, at `start + offset` in a region.
struct Staged {
    Staging form;
    std::uint32_t region = 0;
    Term start;
    std::uint32_t offset = 0;

    /// Of the element so far `along` a line, in bytes from the region's start.
    Place place_of(Place line, Place along) const;
    /// The same as an address in group memory.
    Term address_of(Place line, Place along) const;

    /// Neighbours in a line, as they lie there. `along` is a multiple of their count.
    Terms read(Place line, Place along, std::uint32_t count, Op op = Op::load) const;
    void write(Place line, Place along, const Terms& values, std::optional<Term> guard = {}) const;

    Terms read_share(const TileLayout& layout, const Picking& picking = {}) const;
    void write_share(const TileLayout& layout, const Terms& share) const;
};

// copies.cpp, for cuda

void copy_in(const Window& from, const Staged& to);
void copy_out(const Staged& from, const Window& to);
/// The tile is whole after `await_copies`. With `publishes`, `wgmma` may then read it too.
void start_copy_in(const Window& from, const Staged& to, Term is_wanted, bool publishes);
/// Before a loop, computes what such a copy in that loop needs and what does not move.
void anticipate_copy(const Window& from, const Staged& to);

// shares.cpp

/// For cuda: a load, or with a share a store, that is not staged.
Terms move_share(const Window& window, const Tile& tile, const Terms& share = {});
/// For cpu, in either direction.
void copy_by_lanes(const Window& window, const Staged& staged, const TileLayout& layout,
                   bool stores);

} // namespace kernlet::compiler::flat
