#include "backends/cpu/checker.hpp"

#include <cstring>

namespace kernlet::backend::cpu {

using namespace execution;
using EventKind = compiler::Sites::Event::Kind;
using Role = compiler::Sites::Event::Role;

Checker::Checker(const compiler::Sites& sites, const Grid& launch, Shadow& shadow)
    : events_(sites.events.data()), checks_(sites.checks), is_msl_(sites.language == Language::msl),
      launch_(launch), threads_(launch.group_size.x * launch.group_size.y * launch.group_size.z),
      order_(threads_), group_cells_(sites.group_cells), shadow_(shadow) {}

void Checker::begin_group(u64 group) {
    shadow_.limit();
    order_.begin_group(group + 1);
    skipper_.reset();
    opened_ = 0;
}

void Checker::end_stretch() {
    if (const auto& first = race_ ? race_ : unwritten_) {
        report(*first);
    }
    waiter_.reset();
    race_.reset();
    unwritten_.reset();
}

void Checker::end_group() {
    if (failure_) {
        std::rethrow_exception(failure_);
    }
    end_stretch();
}

[[gnu::always_inline]] inline void Checker::read(const Access& access, Cell& cell,
                                                 const std::uint8_t* byte) {
    if (!is_ordered(cell.write, access, true)) [[unlikely]] {
        race(access, cell.write, Touch::write, byte);
    }
    if (cell.atomic.writes && !follows_atomic(cell.atomic, access)) [[unlikely]] {
        race(access, cell.atomic, Touch::atomic_write, byte);
    }
    const Stamp now = stamp_of(access.thread, access.event.site);
    auto& [oldest, newer] = cell.reads;
    if (is_ordered(oldest, access)) {
        oldest = now;
    } else if (access.event.memory == Memory::group || oldest.group != now.group ||
               newer.group == now.group || newer.group == 0) {
        // Groups may run side by side, and another's read races with whatever this one writes.
        newer = now;
    }
}

/// Most of what a kernel says is that it reads one cell of group memory.
KERNLET_KERNEL_ABI void Checker::hear(Checker* self, u32 event, u32 thread, u64 value,
                                      std::uint8_t* start, u64 offset) {
    const Access access{self->events_[event], thread, value, start, offset};
    const Event& said = access.event;
    if (said.kind != EventKind::read || said.memory != Memory::group ||
        said.size != 1U << said.shift) {
        return self->hear_rest(access);
    }
    self->returned_[thread] = false;
    self->read(access, self->group_cells_[said.first_cell + (offset >> said.shift)],
               start + offset);
}

[[gnu::noinline]] void Checker::hear_rest(const Access& access) noexcept {
    try {
        if (!failure_) {
            follow(access);
        }
    } catch (...) {
        failure_ = std::current_exception();
    }
}

[[gnu::always_inline]] inline void Checker::follow(const Access& access) {
    const Event& event = access.event;
    const u32 thread = access.thread;
    switch (event.kind) {
    case EventKind::begin: returned_[thread] = false; return;
    case EventKind::early_return: returned_[thread] = true; return;
    case EventKind::end: return end_thread(thread);
    case EventKind::arrive: return arrive(event, thread, access.value);
    case EventKind::leave:
        if (tickets_[thread] == order_.last_barrier) {
            end_stretch();
            order_.open_barrier();
            opened_ = closed_;
        }
        return;
    case EventKind::meet_in_subgroup: return order_.meet_in_subgroup(thread, true);
    case EventKind::exchange: return order_.meet_in_subgroup(thread, false);
    case EventKind::fence: return order_.fence(thread, event.size, access.value != 0);
    case EventKind::use:
        if (!unwritten_) {
            const bool of_lane = Origin::is_lane(access.value);
            unwritten_ = {.kind = of_lane ? FaultKind::lane : FaultKind::uninitialized,
                          .deed = deed_of(stamp_of(thread, event.site)),
                          .index = std::int64_t(access.value),
                          .length = event.size};
        }
        return;
    default: returned_[thread] = false; touch(access);
    }
}

void Checker::touch(const Access& access) {
    const Event& event = access.event;
    if (event.kind >= EventKind::atomic_read) {
        order_.synchronize(access.thread, event.memory, event.kind != EventKind::atomic_read);
    }
    const auto visit = [&](Cell& cell, std::uint8_t* byte, u32 size) {
        event.kind == EventKind::read    ? read(access, cell, byte)
        : event.kind == EventKind::write ? write(access, cell, byte, size)
                                         : use_atomically(access, cell, byte);
    };
    std::uint8_t* const first = access.start + access.offset;
    if (event.memory == Memory::group) {
        for (u32 at = 0; at < event.size; at += 1U << event.shift) {
            visit(group_cells_[event.first_cell + ((access.offset + at) >> event.shift)],
                  first + at, 1U << event.shift);
        }
    } else if (event.size != 0) {
        shadow_.for_each(recent_, first, event.size, visit);
    } else {
        // A texel's first word stands for it.
        const auto& texture = *reinterpret_cast<const Texture*>(
            reinterpret_cast<const std::byte*>(&launch_) + event.slot);
        shadow_.for_each(recent_, first, std::min(texture.channels * texture.channel_bytes, 4),
                         visit);
    }
}

/// Writes of the same value are no race. So the checker makes each store itself, while it has the
/// cell. Of a texel it gets a hash, which it keeps in a stamp that is not in use.
void Checker::write(const Access& access, Cell& cell, std::uint8_t* byte, u32 size) {
    const bool is_texel = access.event.size == 0;
    const u64 value = access.value >> 8 * (byte - access.start - access.offset);
    const auto hash = u32(access.value);
    if (!is_ordered(cell.write, access, true) &&
        (is_texel ? cell.atomic.clock != hash : std::memcmp(byte, &value, size) != 0)) {
        race(access, cell.write, Touch::write, byte);
    }
    if (!follows_atomic(cell.atomic, access)) {
        race(access, cell.atomic, cell.atomic.writes ? Touch::atomic_write : Touch::atomic_read,
             byte);
    }
    for (const Stamp& other : cell.reads) {
        if (!is_ordered(other, access)) {
            race(access, other, Touch::read, byte);
        }
    }
    cell.write = stamp_of(access.thread, access.event.site);
    if (is_texel) {
        cell.atomic = {.clock = hash};
    } else {
        std::memcpy(byte, &value, size);
    }
}

void Checker::use_atomically(const Access& access, Cell& cell, const std::uint8_t* byte) {
    const Event& event = access.event;
    Stamp now = stamp_of(access.thread, event.site);
    now.writes = event.kind != EventKind::atomic_read;
    now.has_role = event.role != Role::none;
    if (!is_ordered(cell.write, access, true)) {
        race(access, cell.write, Touch::write, byte);
    }
    for (const Stamp& other : cell.reads) {
        if ((other.has_role ? event.role == Role::counts : now.writes) &&
            !is_ordered(other, access)) {
            race(access, other,
                 !other.has_role ? Touch::read
                 : other.writes  ? Touch::atomic_store
                                 : Touch::atomic_read,
                 byte);
        }
    }
    if (event.role == Role::takes_as_settled) {
        if (cell.atomic.has_role && !is_ordered(cell.atomic, access)) {
            race(access, cell.atomic, Touch::atomic_write, byte);
        }
        cell.reads[is_ordered(cell.reads[0], access) ? 0 : 1] = now;
        now.has_role = false;
    }
    const bool is_stale = cell.atomic.group != now.group && event.memory == Memory::group;
    if (!cell.atomic.writes || (now.writes ? is_ordered(cell.atomic, access) : is_stale)) {
        cell.atomic = now;
    }
}

/// `active` has a bit for each lane, or is 0 if threads run alone.
void Checker::arrive(const Event& event, u32 thread, u32 active) {
    if (!waiter_) {
        waiter_ = stamp_of(thread, event.site);
        closed_ = event.position;
    }
    if (skipper_) {
        skipped(*skipper_, waiter_->site);
    } else if (waiter_->site != event.site) {
        skipped(thread, event.site);
    }
    tickets_[thread] = order_.last_barrier;
    returned_[thread] = false;
    // After the last lane that is active: the others wait somewhere past this barrier.
    const u32 lane = thread % 32, first = thread - lane;
    for (u32 other = first; active >> lane == 1 && other < std::min(first + 32, threads_);
         ++other) {
        if ((active >> (other - first) & 1) == 0) {
            end_thread(other);
        }
    }
}

bool Checker::is_left_out(u32 thread) const {
    const Index3 at = deed_of(stamp_of(thread, 0)).thread, last = launch_.wanted;
    return is_msl_ && (at.x > last.x || at.y > last.y || at.z > last.z);
}

/// A thread that left by a `return` before its last statement need not reach later barriers.
void Checker::end_thread(u32 thread) {
    if (!returned_[thread] && !skipper_ && !is_left_out(thread)) {
        skipper_ = thread;
        if (waiter_) {
            skipped(thread, waiter_->site);
        }
    }
}

void Checker::skipped(u32 thread, u32 site) {
    if (checks_.barrier && waiter_) {
        report({.kind = FaultKind::barrier,
                .deed = deed_of(stamp_of(thread, site)),
                .other = deed_of(*waiter_)});
    }
}

[[gnu::noinline]] void Checker::race(const Access& access, const Stamp& other, Touch touch,
                                     const std::uint8_t* byte) {
    if (race_) {
        return;
    }
    const Event& event = access.event;
    const u64 offset = byte - access.start;
    const auto [stride, inner_stride] = event.strides;
    Fault fault{.kind = FaultKind::race,
                .deed = deed_of(stamp_of(access.thread, event.site), Touch(event.kind)),
                .other = deed_of(other, touch),
                .name = event.name,
                .memory = event.memory,
                .index = stride == 0 ? -1 : std::int64_t(offset / stride),
                .length = inner_stride == 0 ? unknown_length : offset % stride / inner_stride};
    if (event.size == 0) {
        fault.index = std::int64_t(access.value >> 32 & 0xFFFF);
        fault.length = access.value >> 48;
    }
    // Sites are numbered in the order of the code. What stands before a barrier runs after it only
    // in a later round.
    const u32 first = std::min<u32>(event.site, other.site),
              last = std::max<u32>(event.site, other.site);
    fault.cause = other.group != order_.group          ? RaceCause::other_group
                  : other.clock < order_.last_barrier  ? RaceCause::other_memory
                  : first < opened_ && opened_ <= last ? RaceCause::next_round
                                                       : RaceCause::no_barrier;
    fault.is_informed = event.role == Role::informed;
    if (fault.cause == RaceCause::next_round && event.site == first) {
        std::swap(fault.deed, fault.other);
    }
    race_ = fault;
}

Deed Checker::deed_of(const Stamp& stamp, Touch how) const {
    const Index3 group = unflatten(stamp.group - 1, launch_.groups), whole = launch_.group_size;
    const Index3 local = unflatten(u32(stamp.thread), whole);
    return {stamp.site,
            {group.x * whole.x + local.x, group.y * whole.y + local.y, group.z * whole.z + local.z},
            how};
}

void Checker::report(Fault fault) const {
    if (Fault& record = *launch_.fault; record.kind == FaultKind::none) {
        fault.sender = record.sender;
        record = fault;
    }
}

} // namespace kernlet::backend::cpu
