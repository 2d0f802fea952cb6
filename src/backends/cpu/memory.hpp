#pragma once

#include "backends/resources.hpp"

#include <span>

namespace kernlet::backend::cpu {

/// Host memory that someone else owns.
class HostMemory : public Memory {
  public:
    explicit HostMemory(std::byte* start);
};

/// Fresh pages, which take up memory only once they are touched.
class Pages final : public HostMemory {
  public:
    enum class Use : std::uint8_t { buffers, stacks };

    /// Throws OutOfMemoryError.
    Pages(std::uint64_t size, Use use);
    ~Pages() override;

  private:
    std::uint64_t size_;
};

} // namespace kernlet::backend::cpu
