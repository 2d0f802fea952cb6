#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <span>
#include <unordered_map>
#include <vector>

namespace kernlet::backend::cpu {

/// Who last touched each byte that a launch has touched. It takes memory only for those.
class Shadow {
  public:
    struct Stamp {
        /// The group's number plus 1; 0 for no access.
        std::uint32_t group = 0;
        /// Within the group. It moves on at each barrier and fence.
        std::uint32_t clock = 0;
        std::uint32_t site : 21 = 0;
        std::uint32_t thread : 10 = 0;
        std::uint32_t writes : 1 = 0;
    };
    struct Cell {
        Stamp write, atomic;
        /// The oldest read that may still race, and the newest. A thread that writes can have made
        /// only one of them itself.
        std::array<Stamp, 2> reads;
    };
    /// Some cells of one page, each of which stands for `1 << shift` bytes.
    struct Run {
        std::span<Cell> cells;
        unsigned shift;
    };

    /// The cells for as many of these bytes as lie in one page.
    Run at(std::uintptr_t address, std::uint64_t size) {
        const std::uintptr_t number = address / page_size, offset = address % page_size;
        Recent& recent = recent_[number % recent_.size()];
        if (recent.number != number) [[unlikely]] {
            recent = {number, &pages_[number]};
        }
        Page& page = *recent.page;
        size = std::min(size, page_size - offset);
        if (((offset | size) & ((1U << page.shift) - 1)) != 0) [[unlikely]] {
            split(page, std::min(std::countr_zero(offset | size), 2));
        }
        return {{&page.cells[offset >> page.shift], size >> page.shift}, page.shift};
    }

    std::uint64_t bytes() const { return cells_ * sizeof(Cell); }
    void clear() { *this = {}; }

  private:
    static constexpr std::uint64_t page_size = 256;

    /// A cell is as wide as the page's narrowest access, up to a word. A new page has none.
    struct Page {
        unsigned shift = 16;
        std::vector<Cell> cells;
    };
    struct Recent {
        std::uintptr_t number = 0;
        Page* page = nullptr;
    };

    void split(Page& page, unsigned shift) {
        std::vector<Cell> cells(page_size >> shift);
        for (std::size_t i = 0; !page.cells.empty() && i < cells.size(); ++i) {
            cells[i] = page.cells[i >> (page.shift - shift)];
        }
        cells_ += cells.size() - page.cells.size();
        page = {shift, std::move(cells)};
    }

    std::unordered_map<std::uintptr_t, Page> pages_;
    std::array<Recent, 256> recent_{};
    std::uint64_t cells_ = 0;
};

} // namespace kernlet::backend::cpu
