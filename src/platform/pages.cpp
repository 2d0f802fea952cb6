#include "platform/pages.hpp"

#include <kernlet/error.hpp>

#include <fmt/format.h>

#include <algorithm>
#include <fstream>
#include <iterator>

#include <sys/mman.h>

namespace kernlet::platform {

void Unmap::operator()(std::byte* pages) const { munmap(pages, size); }

Pages map_pages(std::size_t size, PageUse use) {
    const bool sparse = use == PageUse::scratch;
    void* const start = mmap(nullptr, size, PROT_READ | PROT_WRITE,
                             MAP_PRIVATE | MAP_ANONYMOUS | (sparse ? MAP_NORESERVE : 0), -1, 0);
    if (start == MAP_FAILED) {
        return {nullptr, Unmap{size}};
    }
    // Huge pages spare buffers most page faults, but little scratch memory is ever touched.
    madvise(start, size, sparse ? MADV_NOHUGEPAGE : MADV_HUGEPAGE);
    return {static_cast<std::byte*>(start), Unmap{size}};
}

void blame_mapping_count() {
    // What failed has given back the few that it got.
    constexpr std::int64_t slack = 16;
    std::int64_t limit = 0;
    std::ifstream("/proc/sys/vm/max_map_count") >> limit;
    // Not read whole, which would take a mapping.
    std::ifstream maps("/proc/self/maps");
    if (limit > 0 && std::count(std::istreambuf_iterator<char>(maps), {}, '\n') + slack >= limit) {
        throw OutOfMemoryError(
            fmt::format("This process has used up its {} memory mappings, of which each live "
                        "kernel on cpu takes five.\nDrop some kernels, or raise vm.max_map_count.",
                        limit));
    }
}

} // namespace kernlet::platform
