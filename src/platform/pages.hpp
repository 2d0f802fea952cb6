#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>

namespace kernlet::platform {

struct Unmap {
    std::size_t size;
    void operator()(std::byte* pages) const;
};
/// Fresh pages, which take up memory only once they are touched.
using Pages = std::unique_ptr<std::byte, Unmap>;

enum class PageUse : std::uint8_t { buffers, scratch, code };

/// Null if the system has none to give.
Pages map_pages(std::size_t size, PageUse use);

/// Lets them run, and no longer be written. Says whether the system allowed it.
bool make_executable(const Pages& pages);

/// Whether the pages are writable and belong to no file.
bool is_anonymous(std::span<const std::byte> pages);

/// Throws an OutOfMemoryError that says so, if a mapping may have failed because the process has
/// as many as the system allows.
void blame_mapping_count();

} // namespace kernlet::platform
