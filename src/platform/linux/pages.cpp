#include "platform/pages.hpp"

#include "platform/system.hpp"

#include <kernlet/error.hpp>

#include <fmt/format.h>

#include <algorithm>
#include <cstdio>
#include <fstream>
#include <iterator>

#include <sys/mman.h>

namespace kernlet::platform {

Pages map_pages(std::size_t size, PageUse use) {
    const bool sparse = use == PageUse::scratch;
    void* const start = mmap(nullptr, size, PROT_READ | PROT_WRITE,
                             MAP_PRIVATE | MAP_ANONYMOUS | (sparse ? MAP_NORESERVE : 0), -1, 0);
    if (start == MAP_FAILED) {
        return {nullptr, Unmap{size}};
    }
    // Huge pages spare buffers most page faults, but little scratch memory is ever touched.
    madvise(start, size, use == PageUse::buffers ? MADV_HUGEPAGE : MADV_NOHUGEPAGE);
    return {static_cast<std::byte*>(start), Unmap{size}};
}

void system::flush_instructions(char* start, std::size_t size) {
    __builtin___clear_cache(start, start + size);
}

bool is_anonymous(std::span<const std::byte> pages) {
    const auto begin = reinterpret_cast<std::uintptr_t>(pages.data());
    std::ifstream mappings("/proc/self/maps");
    for (std::string line; std::getline(mappings, line);) {
        std::uintptr_t from = 0;
        std::uintptr_t to = 0;
        std::uintptr_t inode = 0;
        char writable = '-';
        std::sscanf(line.c_str(), "%zx-%zx %*c%c%*s %*s %*s %zu", &from, &to, &writable, &inode);
        if (from < begin + pages.size() && begin < to && (inode != 0 || writable != 'w')) {
            return false;
        }
    }
    return mappings.eof();
}

void blame_mapping_count() {
    // What failed has given back the few that it got.
    constexpr std::int64_t slack = 16;
    std::int64_t limit = 0;
    std::ifstream("/proc/sys/vm/max_map_count") >> limit;
    // Not read whole, which would take a mapping.
    std::ifstream maps("/proc/self/maps");
    if (limit > 0 && std::count(std::istreambuf_iterator<char>(maps), {}, '\n') + slack >= limit) {
        throw OutOfMemoryError(fmt::format(
            "This process has used up its {} memory mappings, of which each live "
            "kernel on cpu may take one.\nDrop some kernels, or raise vm.max_map_count.",
            limit));
    }
}

} // namespace kernlet::platform
