// Finds races without vector clocks. Groups run one after another, and within a group only barriers
// order two threads. So an earlier access races with this one unless the same thread made it, or
// it is older than the last barrier that both have passed.

#include "backends/cpu/checker.hpp"

#include "backends/cpu/shadow.hpp"

#include <cstring>
#include <optional>

namespace kernlet::backend::cpu {
namespace {

using namespace execution;
using Stamp = Shadow::Stamp;

constexpr u32 subgroup_size = 32;
/// Past this, accesses of earlier groups are forgotten.
constexpr std::uint64_t max_shadow_bytes = std::uint64_t{1} << 30;

class LaunchChecker final : public Checker {
  public:
    LaunchChecker(const Grid& grid, const compiler::Checks& checks)
        : grid_(grid), checks_(checks) {}

    void begin_group(Index3 group) override {
        end_stretch();
        if (shadow_.bytes() > max_shadow_bytes) {
            shadow_.clear();
        }
        group_ = (group.z * grid_.groups.y + group.y) * grid_.groups.x + group.x + 1;
        clock_ = barrier_clock_ = 0;
        subgroup_clocks_ = {};
        fenced_ = acquired_ = 0;
        skipper_.reset();
    }

    void touch(const Variable& variable, const void* address, u64 size, Touch how, u32 site,
               u32 thread) override {
        if (how != Touch::read) {
            compare_writes();
        }
        if (found_) {
            return;
        }
        const bool writes = how != Touch::read && how != Touch::atomic_read;
        const Access access{variable, how, {group_, clock_, site, thread, writes}};
        if (how >= Touch::atomic_read && variable.memory == Memory::buffer) {
            acquired_ = published_;
            published_ = writes ? std::max(published_, fenced_) : published_;
        }
        bool written = false;
        const auto* byte = static_cast<const u8*>(address);
        for (const u8* const end = byte + size; byte < end;) {
            const auto [cells, shift] = shadow_.at(std::uintptr_t(byte), end - byte);
            for (Shadow::Cell& cell : cells) {
                written |= cell.write.group == group_ ||
                           (cell.atomic.group == group_ && cell.atomic.writes);
                visit(access, cell, byte, 1U << shift);
                byte += 1U << shift;
            }
        }
        // Some bytes may be padding, so one that has been written is enough.
        if (!written && variable.memory == Memory::group && how != Touch::write &&
            how != Touch::atomic_store && checks_.uninitialized && !unwritten_) [[unlikely]] {
            unwritten_ =
                fault_at(FaultKind::uninitialized, access, static_cast<const u8*>(address));
        }
    }

    u32 arrive(u32 thread, u32 site) override {
        compare_writes();
        const Stamp own{group_, clock_, site, thread};
        if (!waiter_) {
            waiter_ = own;
        }
        if (skipper_) {
            skipped(*skipper_, waiter_->site);
        } else if (waiter_->site != site) {
            skipped(thread, site);
        }
        return barrier_clock_;
    }

    void leave(u32 ticket) override {
        if (ticket == barrier_clock_) {
            end_stretch();
            barrier_clock_ = ++clock_;
        }
    }

    u32 arrive_in_subgroup(u32 thread) override {
        compare_writes();
        return subgroup_clocks_[thread / subgroup_size];
    }

    void leave_in_subgroup(u32 thread, u32 ticket) override {
        if (u32& clock = subgroup_clocks_[thread / subgroup_size]; clock == ticket) {
            clock = ++clock_;
        }
    }

    void fence() override { fenced_ = u64(group_) << 32 | ++clock_; }

    void end_thread(u32 thread, bool returned_early) override {
        if (!returned_early && !skipper_) {
            skipper_ = thread;
            if (waiter_) {
                skipped(thread, waiter_->site);
            }
        }
    }

    void shuffled_from_inactive(u32 thread, u32 lane, u32 site) override {
        if (checks_.lane) {
            report({.kind = FaultKind::lane,
                    .deed = deed_of({group_, clock_, site, thread}),
                    .index = lane});
        }
    }

    /// Called when a barrier opens or a group ends. Only now is it known which fault is the cause:
    /// a skipped barrier also looks like a race, and a race like a read of what nothing wrote.
    void end_stretch() {
        compare_writes();
        if (const auto& first = race_ ? race_ : unwritten_) {
            report(*first);
        }
        waiter_.reset();
    }

  private:
    struct Access {
        const Variable& variable;
        Touch how;
        Stamp stamp;
    };
    /// A write that races with an earlier one unless it leaves these bytes as they are.
    struct Overwrite {
        Fault fault;
        const u8* address;
        std::array<u8, 4> bytes;
        u32 size;
    };

    bool comes_before(const Stamp& old, const Access& access) const {
        const Stamp& now = access.stamp;
        const bool buffer = access.variable.memory == Memory::buffer;
        if (old.group == now.group) {
            const u32 subgroup = now.thread / subgroup_size;
            if (old.clock < barrier_clock_ || old.thread == now.thread ||
                (old.thread / subgroup_size == subgroup &&
                 old.clock < subgroup_clocks_[subgroup])) {
                return true;
            }
        } else if (old.group == 0 || !buffer) {
            return true;
        }
        return buffer && (u64(old.group) << 32 | old.clock) < acquired_;
    }

    void visit(const Access& access, Shadow::Cell& cell, const u8* address, u32 size) {
        const bool writes = access.stamp.writes, atomic = access.how >= Touch::atomic_read;
        if (!comes_before(cell.write, access)) [[unlikely]] {
            race(access, cell.write, Touch::write, address, access.how == Touch::write ? size : 0);
        }
        if (!atomic && (writes || cell.atomic.writes) && !comes_before(cell.atomic, access))
            [[unlikely]] {
            race(access, cell.atomic, cell.atomic.writes ? Touch::atomic_write : Touch::atomic_read,
                 address);
        }
        if (writes) {
            for (const Stamp& read : cell.reads) {
                if (!comes_before(read, access)) [[unlikely]] {
                    race(access, read, Touch::read, address);
                }
            }
        }

        if (access.how == Touch::read) {
            cell.reads[comes_before(cell.reads[0], access) ? 0 : 1] = access.stamp;
        } else if (access.how == Touch::write) {
            cell.write = access.stamp;
        } else if (writes ? !cell.atomic.writes || comes_before(cell.atomic, access)
                          : !cell.atomic.writes || is_stale(cell.atomic, access)) {
            cell.atomic = access.stamp;
        }
    }

    bool is_stale(const Stamp& old, const Access& access) const {
        return old.group != group_ && access.variable.memory != Memory::buffer;
    }

    /// With a `size`, it is no race if the write that is about to happen changes nothing.
    [[gnu::noinline]] void race(const Access& access, const Stamp& other, Touch other_touch,
                                const u8* address, u32 size = 0) {
        if (!checks_.race || race_) {
            return;
        }
        Fault fault = fault_at(FaultKind::race, access, address);
        fault.other = deed_of(other, other_touch);
        fault.across_groups = other.group != group_;
        if (size == 0) {
            race_ = fault;
        } else {
            overwrites_.push_back({fault, address, {}, size});
            std::memcpy(overwrites_.back().bytes.data(), address, size);
        }
    }

    /// A kernel announces a write before it makes it, so its value shows only at the next event.
    void compare_writes() {
        for (const Overwrite& write : overwrites_) {
            if (!race_ && std::memcmp(write.address, write.bytes.data(), write.size) != 0) {
                race_ = write.fault;
            }
        }
        overwrites_.clear();
    }

    void skipped(u32 thread, u32 site) {
        if (checks_.barrier && waiter_) {
            report({.kind = FaultKind::barrier,
                    .deed = deed_of({group_, clock_, site, thread}),
                    .other = deed_of(*waiter_)});
        }
    }

    Fault fault_at(FaultKind kind, const Access& access, const u8* address) const {
        const Variable& variable = access.variable;
        const u64 offset = address - static_cast<const u8*>(variable.data);
        return {.kind = kind,
                .deed = deed_of(access.stamp, access.how),
                .name = variable.name,
                .in_buffer = variable.memory == Memory::buffer,
                .index = variable.stride == 0 ? -1 : std::int64_t(offset / variable.stride),
                .length = variable.inner_stride == 0
                              ? unknown_length
                              : offset % variable.stride / variable.inner_stride};
    }

    Deed deed_of(const Stamp& stamp, Touch how = Touch::read) const {
        const auto unflatten = [](u32 index, Index3 size) {
            return Index3{index % size.x, index / size.x % size.y, index / size.x / size.y};
        };
        const Index3 group = unflatten(stamp.group - 1, grid_.groups), whole = grid_.group_size;
        const Index3 local = unflatten(stamp.thread, whole);
        return {
            stamp.site,
            {group.x * whole.x + local.x, group.y * whole.y + local.y, group.z * whole.z + local.z},
            how == Touch::atomic_store ? Touch::atomic_write : how};
    }

    void report(Fault fault) {
        found_ = true;
        if (Fault& record = *grid_.fault; record.kind == FaultKind::none) {
            fault.sender = record.sender;

            record = fault;
        }
    }

    const Grid& grid_;
    const compiler::Checks checks_;
    Shadow shadow_;
    bool found_ = false;

    u32 group_ = 0, clock_ = 0;
    /// The clock when the group, and each subgroup, last left a barrier.
    u32 barrier_clock_ = 0;
    std::array<u32, 1024 / subgroup_size> subgroup_clocks_{};
    /// Groups hand data on by a fence and an atomic write, which another then reads. These are the
    /// group and clock of this group's last fence, of the last that an atomic write has followed,
    /// and of the last that this group has seen.
    u64 fenced_ = 0, published_ = 0, acquired_ = 0;

    /// The first thread at the barrier that is closed now, and the first that ran to its end.
    std::optional<Stamp> waiter_;
    std::optional<u32> skipper_;
    std::optional<Fault> race_, unwritten_;
    std::vector<Overwrite> overwrites_;
};

} // namespace

void with_checker(const Grid& grid, const compiler::Checks& checks,
                  const std::function<void(Checker&)>& run) {
    LaunchChecker checker(grid, checks);
    run(checker);
    checker.end_stretch();
}

} // namespace kernlet::backend::cpu
