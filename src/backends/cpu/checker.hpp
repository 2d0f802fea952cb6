#pragma once

#include "backends/cpu/linking.hpp"
#include "backends/cpu/order.hpp"
#include "backends/cpu/shadow.hpp"
#include "core/execution.hpp"
#include "core/sites.hpp"

#include <exception>
#include <optional>

namespace kernlet::backend::cpu {

/// Hears what a kernel says of its threads, and finds the faults that no thread can see alone. It
/// serves one host thread for one launch. A `thread` is an index in the group.
class Checker {
  public:
    /// The first fault goes to the record of `launch`.
    Checker(const compiler::Sites& sites, const execution::Grid& launch, Shadow& shadow);

    /// `group` counts x fastest.
    void begin_group(std::uint64_t group);
    /// Also called when a barrier opens. Only now is it known which fault is the cause: a skipped
    /// barrier also looks like a race, and a race like a read of what nothing wrote.
    void end_stretch();
    /// Call it when the kernel has returned. Throws if the checks could not keep up with it.
    void end_group();

  private:
    using Event = compiler::Sites::Event;
    using u32 = std::uint32_t;
    using u64 = std::uint64_t;

    /// The operands of flat::Op::watch.
    struct Access {
        const Event& event;
        u32 thread;
        u64 value;
        std::uint8_t* start;
        u64 offset;
    };

    KERNLET_KERNEL_ABI static void hear(Checker* self, u32 event, u32 thread, u64 value,
                                        std::uint8_t* start, u64 offset);
    void hear_rest(const Access& access) noexcept;
    void follow(const Access& access);
    void touch(const Access& access);
    void read(const Access& access, Cell& cell, const std::uint8_t* byte);
    void write(const Access& access, Cell& cell, std::uint8_t* byte, u32 size);
    void use_atomically(const Access& access, Cell& cell, const std::uint8_t* byte);
    void arrive(const Event& event, u32 thread, u32 active);
    /// MSL runs no surplus threads.
    bool is_left_out(u32 thread) const;
    void end_thread(u32 thread);
    void skipped(u32 thread, u32 site);
    void race(const Access& access, const Stamp& other, execution::Touch touch,
              const std::uint8_t* byte);
    void report(execution::Fault fault) const;

    bool is_ordered(const Stamp& old, const Access& access, bool is_plain_write = false) const {
        return order_.comes_before(old, access.thread, access.event.memory, is_plain_write);
    }
    bool follows_atomic(const Stamp& old, const Access& access) const {
        return is_ordered(old, access) ||
               (access.event.role == Event::Role::informed && old.group != order_.group);
    }
    Stamp stamp_of(u32 thread, u32 site) const {
        return {order_.group, order_.clock, site, thread};
    }
    execution::Deed deed_of(const Stamp& stamp, execution::Touch how = {}) const;

    /// The kernel calls whatever stands first here.
    [[maybe_unused]] const decltype(&hear) entry_ = hear;
    const Event* const events_;
    const compiler::Checks checks_;
    const bool is_msl_;
    const execution::Grid& launch_;
    const u32 threads_;
    Order order_;
    std::vector<Cell> group_cells_;
    Shadow& shadow_;
    Shadow::Recent recent_{};

    /// For each thread, whether the last thing that it did was a `return` before a function's end,
    /// and Order::last_barrier when it came to its barrier.
    std::array<bool, 1024> returned_{};
    std::array<u32, 1024> tickets_{};
    /// The first thread at the barrier that is closed now, and the first that ran to its end.
    std::optional<Stamp> waiter_;
    std::optional<u32> skipper_;
    /// Event::position of that barrier, and of the last that opened.
    u32 closed_ = 0, opened_ = 0;
    std::optional<execution::Fault> race_, unwritten_;
    /// No exception can pass through a kernel, so it waits here.
    std::exception_ptr failure_;
};

} // namespace kernlet::backend::cpu
