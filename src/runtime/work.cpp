#include "runtime/work.hpp"

#include "runtime/storage.hpp"

namespace kernlet::runtime {

backend::Range Work::use(Storage& storage, std::size_t offset, std::size_t size, bool written) {
    uses.push_back(&storage);
    if (storage.mirrored) [[unlikely]] {
        mirrors.push_back({&storage, offset, size, written});
    }
    return {storage.range.memory, storage.range.offset + offset, size};
}

backend::Range Work::hold(std::shared_ptr<Storage> storage) {
    uses.push_back(storage.get());
    return held_.emplace_back(std::move(storage))->range;
}

} // namespace kernlet::runtime
