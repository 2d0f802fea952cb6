#include "runtime/memory/mirrors.hpp"

#include "runtime/memory/storage.hpp"

#include <cstring>

namespace kernlet::runtime {
namespace {

std::byte* mirror_copy(const Mirror& mirror) {
    const backend::Range& range = mirror.storage->range;
    return range.memory->host + range.offset + mirror.offset;
}

} // namespace

void Mirrors::send(std::span<const Mirror> mirrors) {
    for (const Mirror& mirror : mirrors) {
        queue_.wait(mirror.storage->busy_until());
        bring_back_finished();
        std::memcpy(mirror_copy(mirror), mirror.storage->host + mirror.offset, mirror.size);
    }
}

void Mirrors::bring_back(std::span<const Mirror> mirrors, Tick tick) {
    bool any = false;
    for (const Mirror& mirror : mirrors) {
        if (mirror.written) {
            const std::lock_guard lock(mutex_);
            owed_.push_back({mirror, mirror.storage->shared_from_this(), tick});
            last_ = std::max(last_.load(), tick);
            any = true;
        }
    }
    if (any) {
        queue_.wait(tick);
        bring_back_finished();
    }
}

void Mirrors::bring_back_before_using(const Storage& storage) {
    if (storage.mirrored) {
        queue_.wait(last_);
        bring_back_finished();
    }
}

void Mirrors::bring_back_finished() {
    if (last_ == 0) [[likely]] {
        return;
    }
    std::vector<std::shared_ptr<Tracked>> released; // Destroyed after the lock is released.
    const Tick completed = queue_.known_completed();
    const std::lock_guard lock(mutex_);
    std::erase_if(owed_, [&](const Owed& each) {
        if (const Mirror& mirror = each.mirror; each.tick <= completed) {
            std::memcpy(mirror.storage->host + mirror.offset, mirror_copy(mirror), mirror.size);
            released.push_back(each.kept);
        }
        return each.tick <= completed;
    });
    last_ = owed_.empty() ? 0 : last_.load();
}

} // namespace kernlet::runtime
