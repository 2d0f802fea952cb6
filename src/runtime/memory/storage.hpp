#pragma once

#include "runtime/memory/memory_pool.hpp"
#include "runtime/memory/unwritten.hpp"
#include "runtime/queue/work.hpp"

#include <kernlet/error.hpp>

#include <atomic>
#include <functional>
#include <memory>
#include <span>

namespace kernlet::runtime {

/// The memory behind a buffer and all its views.
class Storage : public Tracked {
  public:
    using Tracked::Tracked;
    ~Storage() override;

    /// From a pool. With FirstUse::host, no queued work uses it.
    static std::shared_ptr<Storage> allocate(const std::shared_ptr<DeviceState>& device,
                                             std::size_t size, backend::MemoryKind kind,
                                             MemoryPool::FirstUse first_use);
    /// Device memory for the queue to fill.
    static std::shared_ptr<Storage> scratch(const std::shared_ptr<DeviceState>& device,
                                            std::size_t size) {
        return allocate(device, size, backend::MemoryKind::device, MemoryPool::FirstUse::queue);
    }
    static std::shared_ptr<Storage> wrap(const std::shared_ptr<DeviceState>& device,
                                         std::span<std::byte> bytes, std::shared_ptr<void> owner);
    static std::shared_ptr<Storage> import_device(const std::shared_ptr<DeviceState>& device,
                                                  std::uintptr_t address, std::size_t size,
                                                  std::shared_ptr<void> owner);

    /// The batch after which the host may touch it. Other buffers may cover the same foreign
    /// memory.
    Tick busy_until() const;

    bool is_ordered_by_queue() const override { return !read_only && (pool_ || shared); }
    void require_writable() const {
        if (read_only) [[unlikely]] {
            throw ArgumentError("This buffer is read-only: its library counts on the memory never "
                                "changing.\nWrite to a copy(), or declare the binding read-only.");
        }
    }

    /// Where bytes lie, in terms that are the same for all buffers over the same memory.
    struct Place {
        const void* space;
        std::uint64_t begin;
        std::uint64_t end;

        bool overlaps(const Place& other) const {
            return space == other.space && std::max(begin, other.begin) < std::min(end, other.end);
        }
    };
    Place place(std::size_t offset, std::size_t size) const {
        const std::uint64_t start = address ? address : range.offset;
        return {address ? nullptr : range.memory, start + offset, start + offset + size};
    }

    /// What the device uses.
    backend::Range range;
    /// Where the host reads and writes it directly, or null.
    std::byte* host = nullptr;
    /// `host`, or else the device's address for other libraries, or 0. CUDA keeps the two apart.
    std::uint64_t address = 0;
    /// Whether users may hold `host`.
    bool shared = false;
    /// Whether `host` is the caller's memory and `range` a copy of it.
    bool mirrored = false;
    bool read_only = false;
    /// As in Buffer.
    std::function<void()> on_write;
    /// Buffer::address of its first byte, once somebody has asked for one.
    std::atomic<std::uint64_t> shader_address{0};
    /// Whether another library has had its address.
    std::atomic<bool> exported{false};
    /// Whether users have had `host`, and so may have wrapped it.
    std::atomic<bool> viewed{false};
    Unwritten unwritten;

  private:
    struct Foreign {
        std::shared_ptr<void> owner;
        std::unique_ptr<backend::Memory> memory; // Unmapped before the owner goes.
    };

    MemoryPool* pool_ = nullptr;
    MemoryPool::Block block_;
    /// Null where nothing has to outlast the work.
    std::shared_ptr<Foreign> foreign_;
};

} // namespace kernlet::runtime
