#include "backends/cpu/memory.hpp"

#include "support/text.hpp"

#include <kernlet/error.hpp>

#include <sys/mman.h>

namespace kernlet::backend::cpu {
namespace {

std::byte* map(std::uint64_t size, Pages::Use use) {
    const bool stacks = use == Pages::Use::stacks;
    void* const start = mmap(nullptr, size, PROT_READ | PROT_WRITE,
                             MAP_PRIVATE | MAP_ANONYMOUS | (stacks ? MAP_NORESERVE : 0), -1, 0);
    if (start == MAP_FAILED) {
        throw OutOfMemoryError(concat("cpu: the system has no ", size, " bytes to give."));
    }
    // Huge pages spare buffers most page faults, but little of a stack is ever touched.
    madvise(start, size, stacks ? MADV_NOHUGEPAGE : MADV_HUGEPAGE);
    return static_cast<std::byte*>(start);
}

} // namespace

HostMemory::HostMemory(std::byte* start) {
    host = start;
    address = reinterpret_cast<std::uintptr_t>(start);
    skew = address % 256;
}

Pages::Pages(std::uint64_t size, Use use) : HostMemory(map(size, use)), size_(size) {}

Pages::~Pages() { munmap(host, size_); }

} // namespace kernlet::backend::cpu
