#pragma once

#include "backends/vulkan/command_list.hpp"

#include <mutex>
#include <vector>

namespace kernlet::backend::vulkan {

/// A device's timestamp queries.
class Clock {
  public:
    explicit Clock(const LogicalDevice& device) : device_(device) {}

    std::unique_ptr<Timestamp> read(CommandList& commands);
    double seconds_between(const Timestamp& from, const Timestamp& to) const;

  private:
    struct Query {
        VkQueryPool pool;
        std::uint32_t index;
    };
    class Reading;

    Query take();
    std::uint64_t ticks(const Timestamp& reading) const;

    const LogicalDevice& device_;
    std::mutex mutex_;
    std::vector<Owned<VkQueryPool>> pools_;
    std::vector<Query> spare_;
};

} // namespace kernlet::backend::vulkan
