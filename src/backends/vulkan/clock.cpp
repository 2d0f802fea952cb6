#include "backends/vulkan/clock.hpp"

#include <kernlet/error.hpp>

namespace kernlet::backend::vulkan {

class Clock::Reading : public Timestamp {
  public:
    explicit Reading(Clock& clock) : query(clock.take()), clock_(clock) {}
    ~Reading() override {
        const std::lock_guard lock(clock_.mutex_);
        clock_.spare_.push_back(query);
    }

    const Query query;

  private:
    Clock& clock_;
};

Clock::Query Clock::take() {
    constexpr std::uint32_t pool_size = 256;
    const std::lock_guard lock(mutex_);
    if (spare_.empty()) {
        pools_.push_back(device_.make(device_.vk.CreateQueryPool, device_.vk.DestroyQueryPool,
                                      {.sType = VK_STRUCTURE_TYPE_QUERY_POOL_CREATE_INFO,
                                       .queryType = VK_QUERY_TYPE_TIMESTAMP,
                                       .queryCount = pool_size},
                                      "create timestamps"));
        for (std::uint32_t index = 0; index < pool_size; ++index) {
            spare_.push_back({pools_.back().get(), index});
        }
    }
    const Query query = spare_.back();
    spare_.pop_back();
    return query;
}

std::unique_ptr<Timestamp> Clock::read(CommandList& commands) {
    if (device_.physical.timestamp_bits == 0) {
        throw ArgumentError("This Vulkan driver has no timestamps, so it cannot be profiled.");
    }
    auto reading = std::make_unique<Reading>(*this);
    const auto [pool, index] = reading->query;
    // On the host, so that the reset is not part of what is timed.
    device_.vk.ResetQueryPool(device_.handle, pool, index, 1);
    device_.vk.CmdWriteTimestamp(commands.prepare_marker(), VK_PIPELINE_STAGE_BOTTOM_OF_PIPE_BIT,
                                 pool, index);
    if (device_.has.is_moltenvk) {
        // Apple's GPUs read the clock only when a pass of Metal's ends. Later commands could join
        // this pass and seem to take no time, but none outlasts its command buffer.
        commands.finish();
    }
    return reading;
}

std::uint64_t Clock::ticks(const Timestamp& reading) const {
    const auto [pool, index] = static_cast<const Reading&>(reading).query;
    std::uint64_t value = 0;
    check(device_.vk.GetQueryPoolResults(device_.handle, pool, index, 1, sizeof value, &value,
                                         sizeof value,
                                         VK_QUERY_RESULT_64_BIT | VK_QUERY_RESULT_WAIT_BIT),
          "read a timestamp");
    return value;
}

double Clock::seconds_between(const Timestamp& from, const Timestamp& to) const {
    // A narrow counter wraps.
    const std::uint64_t mask = ~std::uint64_t{0} >> (64 - device_.physical.timestamp_bits);
    const auto elapsed = static_cast<double>((ticks(to) - ticks(from)) & mask);
    return elapsed * device_.has.limits().timestampPeriod * 1e-9;
}

} // namespace kernlet::backend::vulkan
