#pragma once

#include "backends/commands.hpp"
#include "runtime/queue/queue.hpp"

#include <array>
#include <atomic>
#include <memory>
#include <memory_resource>
#include <string_view>
#include <vector>

namespace kernlet::runtime {

class DeviceState;
class Storage;

/// Something that queued work uses. Work holds no reference to it: its destructor hands whatever
/// the device still needs to the queue or a pool, to be kept until `last_use`.
class Tracked : public std::enable_shared_from_this<Tracked> {
  public:
    explicit Tracked(std::shared_ptr<DeviceState> owner) : device(std::move(owner)) {}
    Tracked(const Tracked&) = delete;
    Tracked& operator=(const Tracked&) = delete;
    virtual ~Tracked() = default;

    /// Whether work may write it, and users count on this queue alone to order that work.
    virtual bool is_ordered_by_queue() const { return true; }

    const std::shared_ptr<DeviceState> device;
    std::atomic<Tick> last_use{0};
    /// If so: the launches on it in other libraries' graphs.
    std::atomic<int> captures{0};
};

struct Step {
    backend::Command command;
    /// For profiles. It lives as long as the things that the step uses.
    std::string_view name;
};

std::vector<backend::Command> commands_of(std::span<const Step> steps);

/// Part of a wrapped buffer that the driver could not map.
struct Mirror {
    Storage* storage;
    std::size_t offset;
    std::size_t size;
    bool written;

    bool operator==(const Mirror&) const = default;
};

/// The commands of one call, and all that they touch. A usual launch fits without the heap.
class Work {
  private:
    // First, since the lists below live in it.
    alignas(std::max_align_t) std::array<std::byte, 6144> space_;
    std::pmr::monotonic_buffer_resource arena_{space_.data(), space_.size()};

  public:
    Work() { uses.reserve(16); } // NOLINT(cppcoreguidelines-pro-type-member-init)

    /// Memory that lasts as long as this object.
    std::pmr::memory_resource& arena() { return arena_; }

    /// Notes that the steps read or write bytes of `storage`, and returns those bytes' range.
    /// With `keeps_map`, they keep its Unwritten::map up themselves.
    backend::Range use(Storage& storage, std::size_t offset, std::size_t size, bool written,
                       bool keeps_map = false);
    /// Keeps a temporary until the steps are queued, and returns its whole range.
    backend::Range hold(std::shared_ptr<Storage> storage);
    void notify_watchers() const;

    std::pmr::vector<Step> steps{&arena_};
    std::pmr::vector<Tracked*> uses{&arena_};
    std::pmr::vector<Mirror> mirrors{&arena_};
    /// The written buffers that have a Storage::on_write.
    std::pmr::vector<Storage*> watched{&arena_};
    /// As in Launch.
    bool follows_addresses = false;
    /// If set, the steps go into this stream of another library.
    backend::Stream stream = 0;
    /// If set, it does the same as `replayed`, and `steps` is empty.
    backend::Graph* graph = nullptr;
    std::span<const Step> replayed;

  private:
    std::pmr::vector<std::shared_ptr<Storage>> held_{&arena_};
};

} // namespace kernlet::runtime
