#include "runtime/memory/host_pool.hpp"

#include "platform/host.hpp"
#include "platform/pages.hpp"
#include "runtime/device/process.hpp"
#include "runtime/memory/memory_pool.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <list>
#include <mutex>

namespace kernlet::runtime::host_pool {
namespace {

using platform::Pages;
using platform::Unmap;

struct Cache {
    const std::size_t max_bytes =
        std::min<std::size_t>(std::size_t{2} << 30, platform::physical_memory() / 8);
    std::mutex mutex;
    std::list<Pages> free; // Most recently freed first.
    std::size_t bytes = 0;
};

Cache& cache() {
    static Cache& instance = *new Cache; // Arrays may outlive static objects.
    return instance;
}

Pages take_cached(std::size_t size) {
    Cache& all = cache();
    const std::lock_guard lock(all.mutex);
    const auto found = std::ranges::find_if(
        all.free, [&](const Pages& pages) { return pages.get_deleter().size == size; });
    Pages pages(nullptr, Unmap{size});
    if (found != all.free.end()) {
        pages = std::move(*found);
        all.free.erase(found);
        all.bytes -= size;
    }
    return pages;
}

void shrink_to(std::size_t limit) {
    Cache& all = cache();
    std::list<Pages> freed; // Unmapped after the lock is released.
    const std::lock_guard lock(all.mutex);
    while (all.bytes > limit) {
        all.bytes -= all.free.back().get_deleter().size;
        freed.splice(freed.end(), all.free, std::prev(all.free.end()));
    }
}

void recycle(Pages pages) {
    if (process::abandoned()) {
        return;
    }
    Cache& all = cache();
    {
        const std::lock_guard lock(all.mutex);
        all.bytes += pages.get_deleter().size;
        all.free.push_front(std::move(pages));
    }
    shrink_to(all.max_bytes);
}

} // namespace

std::shared_ptr<std::byte> allocate(std::size_t size) {
    size = size_class(size);
    Pages pages = take_cached(size);
    if (!pages) {
        pages = platform::map_pages(size, platform::PageUse::buffers);
    }
    if (!pages) {
        throw OutOfMemoryError(fmt::format("The host cannot allocate {} bytes for a copy.", size));
    }
    return {pages.release(), [size](std::byte* freed) { recycle(Pages(freed, Unmap{size})); }};
}

void trim() { shrink_to(0); }

} // namespace kernlet::runtime::host_pool
