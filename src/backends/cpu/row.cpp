#include "backends/cpu/row.hpp"

#include <algorithm>
#include <cstring>

namespace kernlet::backend::cpu {

void Watcher::hear(Watcher* self, std::uint32_t number, std::uint32_t thread, std::uint64_t value,
                   std::uint8_t* start, std::uint64_t offset) {
    using Kind = compiler::Sites::Event::Kind;
    const auto& event = self->sites_.events[number];
    execution::Checker& checker = self->checker_;
    switch (event.kind) {
    case Kind::begin: self->returned_[thread] = false; return;
    case Kind::early_return: self->returned_[thread] = true; return;
    case Kind::end: return checker.end_thread(thread, self->returned_[thread]);
    case Kind::arrive: return self->arrive(thread, event.site, value);
    case Kind::leave: return checker.leave(self->tickets_[thread]);
    case Kind::meet_in_subgroup:
        return checker.leave_in_subgroup(thread, checker.arrive_in_subgroup(thread));
    case Kind::fence: return checker.fence();
    case Kind::shuffle:
        if ((value >> (value >> 32) & 1) == 0) {
            checker.shuffled_from_inactive(thread, value >> 32, event.site);
        }
        return;
    default:
        self->returned_[thread] = false;
        checker.touch({start, 0, event.strides[0], event.strides[1], event.name,
                       event.in_buffer ? execution::Memory::buffer : execution::Memory::group},
                      start + offset, event.size, execution::Touch(event.kind), event.site, thread);
        if (event.kind == Kind::write) {
            std::memcpy(start + offset, &value, event.size);
        }
    }
}

void Watcher::arrive(std::uint32_t thread, std::uint32_t site, std::uint32_t active) {
    tickets_[thread] = checker_.arrive(thread, site);
    returned_[thread] = false;
    // After the last lane that is active: the others wait somewhere past this barrier.
    const std::uint32_t lane = thread % 32, first = thread - lane;
    for (std::uint32_t other = first;
         active >> lane == 1 && other < std::min(first + 32, group_threads_); ++other) {
        if ((active >> (other - first) & 1) == 0) {
            checker_.end_thread(other, returned_[other]);
        }
    }
}

void run_rows(Row* row, bool of_threads, const execution::Share& share, std::uint8_t* memory,
              Watcher* watcher) {
    const execution::Index3 groups = share.block->groups, size = share.block->group_size;
    execution::Index3 group = execution::unflatten(share.begin, groups);
    for (std::uint64_t left = share.end - share.begin, count = 0; left != 0; left -= count) {
        count = watcher ? 1 : std::min<std::uint64_t>(groups.x - group.x, left);
        if (watcher) {
            watcher->begin_group(group);
        }
        if (!of_threads) {
            row(share.block, memory, watcher, group.x, group.x + count, group.y, group.z);
        } else {
            // Groups that lie side by side are a band of long rows. A share that has a part of a
            // band takes that part of its rows, to stream through memory.
            const std::uint64_t rows = std::uint64_t{size.y} * size.z, before = group.x * rows;
            std::uint32_t line = before == 0 ? 0 : before / groups.x;
            for (std::uint64_t x = before - std::uint64_t{line} * groups.x, rest = count * rows;
                 rest != 0; x = 0, ++line) {
                const std::uint64_t width = std::min(groups.x - x, rest);
                row(share.block, memory, watcher, x * size.x, (x + width) * size.x,
                    group.y * size.y + line % size.y, group.z * size.z + line / size.y);
                rest -= width;
            }
        }
        group.x += count - 1;
        execution::advance(group, groups);
    }
}

} // namespace kernlet::backend::cpu
