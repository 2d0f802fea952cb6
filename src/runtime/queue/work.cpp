#include "runtime/queue/work.hpp"

#include "runtime/memory/storage.hpp"

namespace kernlet::runtime {

std::vector<backend::Command> commands_of(std::span<const Step> steps) {
    std::vector<backend::Command> commands;
    commands.reserve(steps.size());
    for (const Step& step : steps) {
        commands.push_back(step.command);
    }
    return commands;
}

backend::Range Work::use(Storage& storage, std::size_t offset, std::size_t size, bool written,
                         bool keeps_map) {
    if (written) {
        storage.require_writable();
        if (storage.on_write) [[unlikely]] {
            watched.push_back(&storage);
        }
        if (storage.unwritten.is_kept() && !keeps_map) [[unlikely]] {
            storage.unwritten.note(offset, size, storage.range.size, this);
        }
    }
    uses.push_back(&storage);
    if (storage.mirrored) [[unlikely]] {
        mirrors.push_back({&storage, offset, size, written});
    }
    return {storage.range.memory, storage.range.offset + offset, size};
}

backend::Range Work::hold(std::shared_ptr<Storage> storage) {
    held_.push_back(std::move(storage));
    uses.push_back(held_.back().get());
    return held_.back()->range;
}

void Work::notify_watchers() const {
    for (const Storage* storage : watched) {
        storage->on_write();
    }
}

} // namespace kernlet::runtime
