#pragma once

#include "backends/cpu/shadow.hpp"
#include "core/execution.hpp"

#include <array>
#include <cstdint>
#include <vector>

namespace kernlet::backend::cpu {

/// Which accesses come before which, as one group sees them. It needs no vector clocks: the threads
/// of a group run one at a time, and a barrier orders all of them at once.
class Order {
    using Memory = execution::Memory;
    using Clocks = std::array<std::uint32_t, 3>;

  public:
    explicit Order(std::uint32_t threads) : threads_(threads) {}

    void begin_group(std::uint32_t number) {
        group = number;
        clock = last_barrier = 0;
        ordered_ = handed_on_ = {};
        subgroup_clocks_ = {};
        fenced_ = acquired_ = named_ = 0;
        std::ranges::fill(threads_, Thread());
    }

    /// `memories` has a bit for each Memory that it orders.
    void fence(std::uint32_t thread, unsigned memories, bool reaches_device) {
        ++clock;
        named_ |= memories;
        threads_[thread].named |= memories;
        for (std::size_t each = 0; each < ordered_.size(); ++each) {
            std::uint32_t& last = threads_[thread].fenced[each];
            last = memories >> each & 1 ? clock : last;
        }
        fenced_ = reaches_device ? std::uint64_t{group} << 32 | clock : fenced_;
    }

    /// It orders the memory that a fence has named since the last.
    void open_barrier() {
        last_barrier = ++clock;
        for (std::size_t each = 0; each < ordered_.size(); ++each) {
            ordered_[each] = named_ >> each & 1 ? clock : ordered_[each];
        }
        named_ = 0;
        for (Thread& each : threads_) {
            each.named = 0;
        }
    }

    void meet_in_subgroup(std::uint32_t thread, bool orders_writes) {
        auto& [of_all, of_writes] = subgroup_clocks_[thread / 32];
        of_all = ++clock;
        of_writes = orders_writes ? clock : of_writes;
    }

    /// Threads hand data on by a fence and an atomic write, which another then reads.
    void synchronize(std::uint32_t thread, Memory memory, bool writes) {
        Thread& own = threads_[thread];
        own.acquired = handed_on_;
        for (std::size_t each = 0; writes && each < handed_on_.size(); ++each) {
            handed_on_[each] = std::max(handed_on_[each], own.fenced[each]);
        }
        if (memory != Memory::group) {
            acquired_ = published_;
            published_ = writes ? std::max(published_, fenced_) : published_;
        }
    }

    /// Only what a plain write has left needs a barrier that names its memory.
    bool comes_before(const Stamp& old, std::uint32_t thread, Memory memory,
                      bool is_plain_write = false) const {
        const auto which = std::size_t(memory);
        if (old.group != group) {
            return old.group == 0 || memory == Memory::group || is_acquired(old);
        }
        if (old.clock < (is_plain_write ? ordered_[which] : last_barrier) || old.thread == thread) {
            return true;
        }
        return (old.thread / 32 == thread / 32 &&
                old.clock < subgroup_clocks_[thread / 32][is_plain_write]) ||
               old.clock < threads_[thread].acquired[which] ||
               (old.clock < last_barrier && (threads_[thread].named >> which & 1) != 0) ||
               (memory != Memory::group && is_acquired(old));
    }

    /// As in Stamp, and the clock when the group last left a barrier.
    std::uint32_t group = 0, clock = 0, last_barrier = 0;

  private:
    struct Thread {
        /// For each Memory, the clock of its last fence, and of the last that it has heard of.
        Clocks fenced{}, acquired{};
        /// The memories of its fences since the last barrier.
        unsigned named = 0;
    };

    bool is_acquired(const Stamp& old) const {
        return (std::uint64_t{old.group} << 32 | old.clock) < acquired_;
    }

    std::vector<Thread> threads_;
    /// For each Memory, the last barrier that named it, and the last fence that an atomic write has
    /// followed.
    Clocks ordered_{}, handed_on_{};
    unsigned named_ = 0;
    std::array<std::array<std::uint32_t, 2>, 32> subgroup_clocks_{};
    /// Between groups, which then run in order on one host thread: the group and clock of this
    /// group's last fence, of the last that an atomic write has followed, and of the last that this
    /// group has heard of.
    std::uint64_t fenced_ = 0, published_ = 0, acquired_ = 0;
};

} // namespace kernlet::backend::cpu
