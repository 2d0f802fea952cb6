#include "runtime/memory/storage.hpp"

#include "runtime/device/device_state.hpp"
#include "runtime/device/process.hpp"

#include <fmt/format.h>

namespace kernlet::runtime {
namespace {

MemoryPool::Block take_block(DeviceState& device, MemoryPool& pool, std::size_t size,
                             MemoryPool::FirstUse first_use) {
    const Limits& limits = device.info.environment.limits;
    const auto out_of_memory = [&] {
        return OutOfMemoryError(fmt::format("{} cannot allocate {} bytes: {} of its {} are in use. "
                                            "Free some buffers, or work in parts.",
                                            device.id, size, device.memory().in_use,
                                            limits.memory_size));
    };
    // The host would promise more than it has, and end the process when that is filled.
    const bool overcommits = device.info.kind == DeviceKind::cpu;
    if (size > limits.memory_size ||
        (overcommits && device.memory().in_use > limits.memory_size - size)) {
        throw out_of_memory();
    }
    if (size > limits.max_buffer_size) {
        throw ArgumentError(fmt::format(
            "A buffer of {} bytes is over max_buffer_size, which is {} on {}. Split it.", size,
            limits.max_buffer_size, device.id));
    }
    try {
        return pool.take(size, first_use);
    } catch (const OutOfMemoryError&) {
        device.trim();
    }
    try {
        return pool.take(size, first_use);
    } catch (const OutOfMemoryError&) {
        throw out_of_memory();
    }
}

} // namespace

std::shared_ptr<Storage> Storage::allocate(const std::shared_ptr<DeviceState>& device,
                                           std::size_t size, backend::MemoryKind kind,
                                           MemoryPool::FirstUse first_use) {
    device->queue.check();
    device->queue.collect();
    device->quarantine.release_if_full();
    const bool shared = kind == backend::MemoryKind::shared;
    MemoryPool& pool = shared ? device->shared_pool : device->device_pool;

    auto storage = std::make_shared<Storage>(device);
    storage->block_ = take_block(*device, pool, size, first_use);
    storage->pool_ = &pool;
    storage->last_use = storage->block_.last_use;
    storage->shared = shared;

    const auto [memory, offset, capacity] = storage->block_.range;
    storage->range = {memory, offset, size};
    if (shared || device->info.unified) {
        storage->host = memory->host + offset;
        storage->address = reinterpret_cast<std::uintptr_t>(storage->host);
    } else if (device->info.addresses != backend::AddressKind::none) {
        storage->address = memory->address + offset;
    }
    if (first_use == MemoryPool::FirstUse::host) {
        device->queue.wait(storage->last_use);
    }
    return storage;
}

std::shared_ptr<Storage> Storage::wrap(const std::shared_ptr<DeviceState>& device,
                                       std::span<std::byte> bytes, std::shared_ptr<void> owner) {
    device->queue.check();
    device->queue.collect();
    auto foreign = std::make_shared<Foreign>();
    foreign->owner = std::move(owner);
    if (!bytes.empty()) {
        foreign->memory = device->backend->import_host(bytes);
    }

    std::shared_ptr<Storage> storage;
    if (backend::Memory* memory = foreign->memory.get()) {
        storage = std::make_shared<Storage>(device);
        storage->range = {memory, static_cast<std::uint64_t>(bytes.data() - memory->host),
                          bytes.size()};
    } else {
        storage =
            allocate(device, bytes.size(), backend::MemoryKind::shared, MemoryPool::FirstUse::host);
        storage->mirrored = !bytes.empty();
    }
    storage->foreign_ = std::move(foreign);
    storage->shared = true;
    storage->host = bytes.data();
    storage->address = reinterpret_cast<std::uintptr_t>(bytes.data());
    return storage;
}

std::shared_ptr<Storage> Storage::import_device(const std::shared_ptr<DeviceState>& device,
                                                std::uintptr_t address, std::size_t size,
                                                std::shared_ptr<void> owner) {
    if (size == 0) {
        return scratch(device, 0);
    }
    device->queue.check();
    device->queue.collect();
    device->sharing->check_address(address);
    auto storage = std::make_shared<Storage>(device);
    if (owner) {
        storage->foreign_ = std::make_shared<Foreign>(Foreign{std::move(owner)});
    }
    storage->range = {&device->sharing->address_space(), address, size};
    storage->address = address;
    return storage;
}

Storage::~Storage() {
    if (shader_address != 0 && !process::abandoned()) {
        auto heir = std::make_shared<Storage>(device);
        heir->pool_ = pool_;
        heir->block_ = block_;
        heir->foreign_ = std::move(foreign_);
        heir->exported = exported.load();
        heir->viewed = true;
        device->addresses.close(shader_address, std::move(heir));
        return;
    }
    block_.last_use = busy_until();
    if (pool_ && exported && device->info.addresses == backend::AddressKind::cuda) {
        device->quarantine.add(*pool_, block_);
    } else if (pool_) {
        pool_->give(block_);
    }
    if (foreign_) {
        device->queue.retire(viewed ? block_.last_use : last_use.load(), std::move(foreign_));
    }
}

Tick Storage::busy_until() const {
    return foreign_ || exported || viewed ? device->queue.last()
           : shader_address != 0          ? std::max(last_use.load(), device->addresses.last_use())
                                          : last_use.load();
}

} // namespace kernlet::runtime
