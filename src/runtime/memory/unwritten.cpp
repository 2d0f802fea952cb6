#include "runtime/memory/unwritten.hpp"

#include "runtime/memory/storage.hpp"

#include <algorithm>
#include <cstring>
#include <mutex>

namespace kernlet::runtime {
namespace {

/// One for all buffers, so that none pays for its own.
std::mutex unwritten_mutex;

} // namespace

void Unwritten::note(std::size_t offset, std::size_t size, std::size_t whole, Work* work) {
    const std::lock_guard lock(unwritten_mutex);
    if (!map_) {
        begin_ = begin_ == end_ ? offset : std::min(begin_, offset);
        end_ = std::max(end_, offset + size);
        is_kept_ = is_kept_ && end_ - begin_ < whole;
    } else if (!work) {
        std::memset(map_->host + offset, 0, size);
    } else if (size != 0) {
        const backend::Range all = work->hold(map_);
        work->steps.push_back({backend::Clear{{all.memory, all.offset + offset, size}}, "clear"});
    }
}

void Unwritten::forget() {
    const std::lock_guard lock(unwritten_mutex);
    is_kept_ = false;
    // A graph may still have it.
    if (map_) {
        std::memset(map_->host, 0, map_->range.size);
    }
}

backend::Range Unwritten::map(const Storage& storage, std::size_t offset, std::size_t size,
                              Work& work) {
    std::unique_lock lock(unwritten_mutex);
    if (is_kept_ && !map_) {
        lock.unlock();
        auto made = Storage::allocate(storage.device, storage.range.size,
                                      backend::MemoryKind::device, MemoryPool::FirstUse::host);
        lock.lock();
        if (!map_) {
            map_ = std::move(made);
            std::memset(map_->host, 0xFF, storage.range.size);
            std::memset(map_->host + begin_, 0, end_ - begin_);
        }
    }
    if (!is_kept_) {
        return {};
    }
    const backend::Range all = work.hold(map_);
    return {all.memory, all.offset + offset, size};
}

} // namespace kernlet::runtime
