#include "runtime/memory/transfer.hpp"

#include "runtime/device/device_state.hpp"
#include "runtime/device/process.hpp"
#include "runtime/memory/parallel_copy.hpp"

#include <array>
#include <cstring>
#include <optional>

namespace kernlet::runtime {
namespace {

using backend::MemoryKind;

/// Cuts a transfer into chunks that take turns in a few staging blocks, so that the host copies
/// one while the bus moves another.
class Staging {
  public:
    static constexpr std::size_t slots = 4;

    Staging(Storage& storage, std::size_t offset, std::size_t size, MemoryPool::FirstUse first_use)
        : storage_(storage), offset_(offset), size_(size),
          chunk_size_(std::clamp<std::size_t>(size_class(size / 8), 1 << 20, 8 << 20)) {
        // All up front: running out of memory must not leave half a transfer.
        for (std::size_t chunk = 0; chunk < std::min(slots, chunks()); ++chunk) {
            blocks_[chunk] =
                Storage::allocate(storage.device, size_of(0), MemoryKind::shared, first_use);
        }
    }

    std::size_t chunks() const { return (size_ + chunk_size_ - 1) / chunk_size_; }
    std::size_t start_of(std::size_t chunk) const { return chunk * chunk_size_; }
    std::size_t size_of(std::size_t chunk) const {
        return std::min(chunk_size_, size_ - start_of(chunk));
    }

    /// Waits until the device has finished with the chunk's block, and returns its memory.
    std::byte* wait_for(std::size_t chunk) {
        Storage& block = *blocks_[chunk % slots];
        block.device->queue.wait(block.last_use);
        return block.host;
    }

    void send(std::size_t chunk, bool to_device) {
        Work work;
        const auto block = work.use(*blocks_[chunk % slots], 0, size_of(chunk), !to_device);
        const auto part = work.use(storage_, offset_ + start_of(chunk), size_of(chunk), to_device);
        work.steps.push_back(to_device ? Step{backend::Copy{part, block}, "upload"}
                                       : Step{backend::Copy{block, part}, "download"});
        const Tick tick = storage_.device->run_now(work);
        if (chunks() > 1) {
            storage_.device->queue.flush(tick);
        }
    }

  private:
    Storage& storage_;
    std::size_t offset_;
    std::size_t size_;
    std::size_t chunk_size_;
    std::array<std::shared_ptr<Storage>, slots> blocks_;
};

} // namespace

void upload(Storage& storage, std::size_t offset, std::span<const std::byte> bytes) {
    Queue& queue = storage.device->queue;
    queue.check();
    storage.require_writable();
    storage.device->mirrors.bring_back_before_using(storage);
    if (storage.host && storage.captures == 0 && queue.reached(storage.busy_until())) {
        if (storage.on_write) {
            storage.on_write();
        }
        if (storage.unwritten.is_kept()) {
            storage.unwritten.note(offset, bytes.size(), storage.range.size);
        }
        parallel_copy(storage.host + offset, bytes.data(), bytes.size());
        return;
    }
    Staging staging(storage, offset, bytes.size(), MemoryPool::FirstUse::host);
    std::optional<process::Uninterrupted> begun;
    for (std::size_t chunk = 0; chunk < staging.chunks(); ++chunk) {
        parallel_copy(staging.wait_for(chunk), &bytes[staging.start_of(chunk)],
                      staging.size_of(chunk));
        // A block that is used twice waits for all earlier work. Ctrl-C can still end that here.
        if (chunk == 0 && staging.chunks() > Staging::slots) {
            queue.wait(queue.last());
        }
        staging.send(chunk, true);
        begun.emplace();
    }
}

void download(Storage& storage, std::size_t offset, std::span<std::byte> bytes) {
    DeviceState& device = *storage.device;
    device.queue.check();
    if (storage.host && storage.captures == 0) {
        device.queue.wait(storage.busy_until());
        device.mirrors.bring_back_before_using(storage);
        parallel_copy(bytes.data(), storage.host + offset, bytes.size());
    } else {
        Staging staging(storage, offset, bytes.size(), MemoryPool::FirstUse::queue);
        std::optional<process::Uninterrupted> begun;
        std::size_t sent = 0;
        for (std::size_t chunk = 0; chunk < staging.chunks(); ++chunk) {
            while (sent < std::min(chunk + Staging::slots, staging.chunks())) {
                staging.send(sent++, false);
            }
            parallel_copy(&bytes[staging.start_of(chunk)], staging.wait_for(chunk),
                          staging.size_of(chunk));
            begun.emplace();
        }
    }
    device.reports.deliver();
}

std::shared_ptr<Storage> uploaded(const std::shared_ptr<DeviceState>& device,
                                  std::span<const std::byte> bytes) {
    auto storage = Storage::allocate(device, bytes.size(), MemoryKind::device,
                                     device->info.unified ? MemoryPool::FirstUse::host
                                                          : MemoryPool::FirstUse::queue);
    upload(*storage, 0, bytes);
    return storage;
}

std::shared_ptr<Storage> zeroed(const std::shared_ptr<DeviceState>& device, std::size_t size) {
    constexpr std::size_t small = 64 << 10;
    auto storage = Storage::scratch(device, size);
    if (storage->host && size <= small && storage->last_use <= device->queue.known_completed()) {
        std::memset(storage->host, 0, size);
    } else if (size > 0) {
        Work work;
        // The block is a multiple of 256 bytes, so the rounding stays inside it.
        work.steps.push_back(
            {backend::Clear{work.use(*storage, 0, round_up(size, 4), true)}, "clear"});
        device->run_now(work);
    }
    return storage;
}

} // namespace kernlet::runtime
