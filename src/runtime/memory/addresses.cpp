#include "runtime/memory/addresses.hpp"

#include "runtime/device/device_state.hpp"
#include "runtime/device/process.hpp"
#include "runtime/memory/transfer.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace kernlet::runtime {

Addresses::Use::Use(Addresses& addresses) : addresses_(addresses) {
    std::unique_lock lock(addresses.mutex_);
    ++addresses.uses_;
    if (addresses.changed_.empty()) {
        return;
    }
    lock.unlock();
    try {
        addresses.send_changes();
    } catch (...) {
        addresses.end_use();
        throw;
    }
}

void Addresses::end_use() {
    decltype(closed_) dropped; // Destroyed after the lock is released.
    const std::lock_guard lock(mutex_);
    if (--uses_ == 0) {
        dropped.swap(closed_);
    }
}

Storage& Addresses::table(const std::shared_ptr<DeviceState>& device) {
    if (!has_table_) {
        const process::Blocking blocking;
        const std::lock_guard lock(sending_);
        if (!table_) {
            table_ = zeroed(device, sizeof(Table));
            has_table_ = true;
        }
    }
    return *table_;
}

std::uint64_t Addresses::open(Storage& storage) {
    if (const std::uint64_t known = storage.shader_address) {
        return known;
    }
    table(storage.device);
    const std::lock_guard lock(mutex_);
    if (storage.shader_address != 0) {
        return storage.shader_address;
    }
    if (open_count_ == Table::capacity) {
        throw ArgumentError(fmt::format("{} buffers on {} have addresses, which is the limit.\nCut "
                                        "small ones from a large one: its views count as one.",
                                        open_count_, storage.device->id));
    }
    entries_.resize(Table::capacity);
    std::uint64_t tag = 0;
    do {
        tag = next_tag_;
        next_tag_ = tag == Table::last_tag ? Table::first_tag : tag + 1;
    } while (entries_[tag % Table::capacity].end != 0);
    const std::uint64_t address = tag << Table::offset_bits;
    const auto& [memory, offset, size] = storage.range;
    set(tag, {address + size, memory->address + offset - address});
    ++open_count_;
    storage.unwritten.forget();
    return storage.shader_address = address;
}

void Addresses::close(std::uint64_t address, std::shared_ptr<Storage> memory) {
    const std::lock_guard lock(mutex_);
    set(address >> Table::offset_bits, {});
    --open_count_;
    if (uses_ > 0) {
        closed_.push_back(std::move(memory));
    }
}

Tick Addresses::last_use() const { return table_->last_use; }

void Addresses::set(std::uint64_t tag, Table::Entry entry) {
    changed_[tag % Table::capacity / page_size] = ++changes_;
    entries_[tag % Table::capacity] = entry;
}

// A page stays marked until it is in the queue, so that no other thread's launch overtakes it.
void Addresses::send_changes() {
    const process::Blocking blocking;
    const std::lock_guard sending(sending_);
    std::unique_lock lock(mutex_);
    const auto pages = changed_;
    for (const auto& [page, change] : pages) {
        const auto first = entries_.begin() + std::ptrdiff_t{page} * page_size;
        const std::vector<Table::Entry> entries(first, first + page_size);
        const auto bytes = std::as_bytes(std::span(entries));
        lock.unlock();
        upload(*table_, page * bytes.size(), bytes);
        lock.lock();
        if (changed_[page] == change) {
            changed_.erase(page);
        }
    }
}

} // namespace kernlet::runtime
