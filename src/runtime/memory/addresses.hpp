#pragma once

#include "core/execution.hpp"
#include "runtime/queue/queue.hpp"

#include <atomic>
#include <map>
#include <memory>
#include <mutex>
#include <vector>

namespace kernlet::runtime {

class Storage;

/// Keeps a device's execution::AddressTable. Changes gather on the host, and go to the device in
/// queue order before the next launch that follows pointers.
class Addresses {
  public:
    /// While one exists, the device's table is up to date and nothing in it is freed.
    class Use {
      public:
        explicit Use(Addresses& addresses);
        Use(const Use&) = delete;
        Use& operator=(const Use&) = delete;
        ~Use() { addresses_.end_use(); }

      private:
        Addresses& addresses_;
    };

    /// The table on the device, which is made at first need.
    Storage& table(const std::shared_ptr<class DeviceState>& device);
    /// The address of the first byte. It is the same each time.
    std::uint64_t open(Storage& storage);
    /// Ends an address, and drops `memory` once no launch that could still see it is being queued.
    void close(std::uint64_t address, std::shared_ptr<Storage> memory);
    /// The last batch that may follow a pointer. Some address has been opened.
    Tick last_use() const;

  private:
    using Table = execution::AddressTable;

    /// The entries that go to the device together.
    static constexpr std::uint32_t page_size = 256;

    void set(std::uint64_t tag, Table::Entry entry);
    void send_changes();
    void end_use();

    /// Held while the table is made or sent, which may wait for the device.
    std::mutex sending_;
    std::shared_ptr<Storage> table_;
    std::atomic<bool> has_table_{false};

    std::mutex mutex_;
    std::vector<Table::Entry> entries_;
    std::uint64_t next_tag_ = Table::first_tag, open_count_ = 0, changes_ = 0;
    /// For each page that the device does not have yet, the number of its last change.
    std::map<std::uint32_t, std::uint64_t> changed_;
    std::size_t uses_ = 0;
    std::vector<std::shared_ptr<Storage>> closed_;
};

} // namespace kernlet::runtime
