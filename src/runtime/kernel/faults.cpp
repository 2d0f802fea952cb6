#include "runtime/kernel/faults.hpp"

#include "core/text.hpp"

#include <algorithm>
#include <utility>

namespace kernlet::runtime {
namespace {

backend::Fault& record(const Faults::Site& site) {
    return *reinterpret_cast<backend::Fault*>(site.block.range.memory->host +
                                              site.block.range.offset);
}

bool has_faulted(const Faults::Site& site) {
    return __atomic_load_n(&record(site).binding, __ATOMIC_ACQUIRE) != 0;
}

} // namespace

Faults::Site& Faults::add(std::string kernel, std::vector<std::string> bindings) {
    const MemoryPool::Block block = pool_.take(sizeof(backend::Fault), MemoryPool::FirstUse::host);
    try {
        queue_.wait(block.last_use);
    } catch (...) {
        pool_.give(block);
        throw;
    }
    const std::lock_guard lock(mutex_);
    Site& site = sites_.emplace_back();
    site.kernel = std::move(kernel);
    site.bindings = std::move(bindings);
    site.block = block;
    record(site) = {};
    any_ = true;
    return site;
}

void Faults::raise_first() {
    std::unique_lock lock(mutex_);
    sites_.remove_if([&](const Site& site) {
        const bool finished =
            site.closed && site.last_use <= queue_.known_completed() && !has_faulted(site);
        if (finished) {
            pool_.give(site.block);
        }
        return finished;
    });
    any_ = !sites_.empty();
    if (std::ranges::none_of(sites_, has_faulted)) {
        return;
    }

    // The launch that wrote the record may still be running, and later ones would write it again.
    lock.unlock();
    queue_.wait(queue_.last());
    lock.lock();
    const auto site = std::ranges::find_if(sites_, has_faulted);
    if (site != sites_.end()) {
        const backend::Fault fault = std::exchange(record(*site), {});
        const std::size_t position =
            std::min<std::size_t>(fault.binding, site->bindings.size()) - 1;
        throw KernelError(concat(site->kernel, ": index ", fault.index, " is outside '",
                                 site->bindings[position], "', whose length is ", fault.length,
                                 ".\nGuard the access, or launch fewer threads."));
    }
}

} // namespace kernlet::runtime
