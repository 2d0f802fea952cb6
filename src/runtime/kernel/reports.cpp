#include "runtime/kernel/reports.hpp"

#include "kernel_library/contract.hpp"
#include "core/sites.hpp"
#include "core/text.hpp"

#include <algorithm>
#include <list>
#include <mutex>
#include <utility>

namespace kernlet::runtime {
namespace {

struct Entry : Reports::Sender {
    std::string label;
    std::shared_ptr<const shader::Sites> sites;
    MemoryPool::Block block;
    /// Null once the kernel has gone. Then `last_use` stands for its own.
    const Tracked* kernel = nullptr;
    Tick last_use = 0;

    execution::Fault& record() const {
        return *reinterpret_cast<execution::Fault*>(fault.memory->host + fault.offset);
    }
    bool has_faulted() const { return __atomic_load_n(&record().binding, __ATOMIC_ACQUIRE) != 0; }
};

} // namespace

class Reports::State {
  public:
    Queue& queue;
    MemoryPool& pool;
    std::mutex mutex{};
    std::list<Entry> entries{};
    std::function<void(std::string_view)> print{};
};

Reports::Reports(Queue& queue, MemoryPool& shared_pool) : state_(new State{queue, shared_pool}) {}
Reports::~Reports() = default;

const Reports::Sender& Reports::open(const Tracked& kernel, std::string label,
                                     std::shared_ptr<const shader::Sites> sites) {
    const auto block = state_->pool.take(sizeof(execution::Fault), MemoryPool::FirstUse::host);
    try {
        state_->queue.wait(block.last_use);
    } catch (...) {
        state_->pool.give(block);
        throw;
    }
    const std::lock_guard lock(state_->mutex);
    Entry& entry = state_->entries.emplace_back(
        Entry{{.fault = block.range}, std::move(label), std::move(sites), block, &kernel});
    entry.record() = {};
    any_ = true;
    return entry;
}

void Reports::close(const Sender& sender) {
    const std::lock_guard lock(state_->mutex);
    Entry& entry =
        *std::ranges::find(state_->entries, &sender, [](const Sender& other) { return &other; });
    entry.last_use = std::exchange(entry.kernel, nullptr)->last_use;
}

void Reports::on_print(std::function<void(std::string_view)> print) {
    const std::lock_guard lock(state_->mutex);
    state_->print = std::move(print);
}

void Reports::deliver_all(Clock::time_point deadline) {
    auto& [queue, pool, mutex, entries, print] = *state_;
    std::unique_lock lock(mutex);
    entries.remove_if([&state = *state_](const Entry& entry) {
        const bool finished = !entry.kernel && entry.last_use <= state.queue.known_completed() &&
                              !entry.has_faulted();
        if (finished) {
            state.pool.give(entry.block);
        }
        return finished;
    });
    any_ = !entries.empty();
    if (std::ranges::none_of(entries, &Entry::has_faulted)) {
        return;
    }

    // The launch that wrote the record may still be running, and later ones would write it again.
    lock.unlock();
    queue.wait(queue.last(), deadline);
    lock.lock();
    const auto entry = std::ranges::find_if(entries, &Entry::has_faulted);
    if (entry != entries.end()) {
        const execution::Fault fault = std::exchange(entry->record(), {});
        const auto& names = entry->sites->bindings;
        const std::size_t position = std::min<std::size_t>(fault.binding, names.size()) - 1;
        throw KernelError(concat(entry->label, ": index ", fault.index, " is outside '",
                                 names[position], "', whose length is ", fault.length,
                                 ".\nGuard the access, or launch fewer threads."));
    }
}

} // namespace kernlet::runtime
