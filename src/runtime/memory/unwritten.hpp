#pragma once

#include "backends/commands.hpp"

#include <atomic>
#include <cstddef>
#include <memory>

namespace kernlet::runtime {

class Storage;
class Work;

/// Which bytes of a buffer from `empty` nothing has written, for the check "uninitialized". Until a
/// kernel makes that check it keeps one range that holds all that was written. From then on it has
/// a map, with a byte of all ones for each of them.
class Unwritten {
  public:
    void start() { is_kept_.store(true, std::memory_order_relaxed); }
    bool is_kept() const { return is_kept_.load(std::memory_order_relaxed); }

    /// Notes that `work` may write these bytes. Without it, the host has written them.
    void note(std::size_t offset, std::size_t size, std::size_t whole, Work* work = nullptr);
    /// For memory that others may write unseen.
    void forget();
    /// The map of some bytes of `storage`, which a kernel of `work` reads and keeps up. It is null
    /// where all count as written.
    backend::Range map(const Storage& storage, std::size_t offset, std::size_t size, Work& work);

  private:
    std::atomic<bool> is_kept_{false};
    std::size_t begin_ = 0, end_ = 0;
    std::shared_ptr<Storage> map_;
};

} // namespace kernlet::runtime
