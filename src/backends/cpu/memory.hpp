#pragma once

#include "backends/resources.hpp"
#include "platform/pages.hpp"

#include <span>

namespace kernlet::backend::cpu {

/// Host memory that someone else owns.
class HostMemory : public Memory {
  public:
    explicit HostMemory(std::byte* start);
};

/// Throws OutOfMemoryError.
platform::Pages take_pages(std::uint64_t size, platform::PageUse use);

class OwnMemory final : public HostMemory {
  public:
    OwnMemory(platform::Pages pages, std::uint64_t offset)
        : HostMemory(pages.get() + offset), pages_(std::move(pages)) {}

  private:
    platform::Pages pages_;
};

} // namespace kernlet::backend::cpu
