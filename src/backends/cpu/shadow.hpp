#pragma once

#include <algorithm>
#include <array>
#include <atomic>
#include <bit>
#include <cstdint>
#include <mutex>
#include <span>
#include <thread>
#include <unordered_map>
#include <vector>

namespace kernlet::backend::cpu {

/// One access.
struct Stamp {
    /// The group's number plus 1; 0 for no access.
    std::uint32_t group = 0;
    /// Within the group. It moves on at each barrier and fence.
    std::uint32_t clock = 0;
    std::uint32_t site : 20 = 0;
    std::uint32_t thread : 10 = 0;
    std::uint32_t writes : 1 = 0;
    /// Whether it has a Sites::Event::Role.
    std::uint32_t has_role : 1 = 0;
};

/// Who last touched a word, or a part of one.
struct Cell {
    Stamp write, atomic;
    /// The oldest read that may still race, and a newer one. A thread that writes can have made
    /// only one of them itself.
    std::array<Stamp, 2> reads;
};

/// The cells of a launch's buffers and textures, for all host threads. It takes memory only for the
/// bytes that are touched.
class Shadow {
    static constexpr std::uint64_t page_size = 256, max_bytes = std::uint64_t{1} << 30;

    /// A cell is as wide as the page's narrowest access, up to a word. A new page has none.
    struct Page {
        void lock() {
            while (is_held.exchange(true, std::memory_order_acquire)) {
                std::this_thread::yield();
            }
        }
        void unlock() { is_held.store(false, std::memory_order_release); }

        std::atomic<bool> is_held = false;
        unsigned shift = 16;
        std::vector<Cell> cells;
    };

  public:
    /// The pages that one host thread has used last.
    using Recent = std::array<std::pair<std::uintptr_t, Page*>, 256>;

    /// Calls `visit` with each cell of some bytes, and with its first byte and its size. No other
    /// host thread has that cell meanwhile.
    template <class Visit>
    void for_each(Recent& recent, std::uint8_t* byte, std::uint64_t size, const Visit& visit) {
        for (const std::uint8_t* const end = byte + size; byte < end;) {
            const auto address = reinterpret_cast<std::uintptr_t>(byte);
            const std::uint64_t number = address / page_size, offset = address % page_size,
                                length = std::min<std::uint64_t>(end - byte, page_size - offset);
            auto& [known, page] = recent[number % recent.size()];
            if (known != number) [[unlikely]] {
                Shard& shard = shards_[number / 16 % shards_.size()];
                const std::lock_guard lock(shard.mutex);
                page = &shard.pages[known = number];
            }
            const std::lock_guard lock(*page);
            if (((offset | length) & ((1U << page->shift) - 1)) != 0) [[unlikely]] {
                split(*page, std::min(std::countr_zero(offset | length), 2));
            }
            const unsigned shift = page->shift;
            for (Cell& cell : std::span(&page->cells[offset >> shift], length >> shift)) {
                visit(cell, byte, 1U << shift);
                byte += 1U << shift;
            }
        }
    }

    /// Forgets all accesses if it has grown too large.
    void limit() {
        if (cells_.load(std::memory_order_relaxed) * sizeof(Cell) <= max_bytes) {
            return;
        }
        for (Shard& shard : shards_) {
            const std::lock_guard lock(shard.mutex);
            for (auto& [number, page] : shard.pages) {
                const std::lock_guard held(page);
                cells_ -= page.cells.size();
                page.cells = std::vector<Cell>();
                page.shift = 16;
            }
        }
    }

  private:
    struct Shard {
        std::mutex mutex;
        std::unordered_map<std::uintptr_t, Page> pages;
    };

    void split(Page& page, unsigned shift) {
        std::vector<Cell> cells(page_size >> shift);
        for (std::size_t i = 0; !page.cells.empty() && i < cells.size(); ++i) {
            cells[i] = page.cells[i >> (page.shift - shift)];
        }
        cells_ += cells.size() - page.cells.size();
        page.shift = shift;
        page.cells = std::move(cells);
    }

    std::array<Shard, 64> shards_;
    std::atomic<std::uint64_t> cells_ = 0;
};

} // namespace kernlet::backend::cpu
