#pragma once

#include "backends/vulkan/clock.hpp"
#include "backends/vulkan/pipeline.hpp"

#include <array>
#include <deque>
#include <limits>
#include <memory>

namespace kernlet::backend::vulkan {

inline constexpr double unmeasured = std::numeric_limits<double>::infinity();

/// The seconds that one kind of command last took, for each power of two in its size. It is
/// shared because a measurement may come in after the kernel is gone.
struct Durations {
    Durations() { seconds.fill(unmeasured); }
    std::array<double, 65> seconds{};
};

/// One entry of such a table.
struct Duration {
    const std::shared_ptr<Durations>& table;
    std::size_t index = 0;

    double& seconds() const { return table->seconds[index]; }
};

struct PacedPipeline : ComputePipeline {
    using ComputePipeline::ComputePipeline;
    const std::shared_ptr<Durations> durations = std::make_shared<Durations>();
};

/// Cuts batches into submits that stay far below the seconds after which a driver resets the GPU.
/// A submit ends once its commands are expected to take `budget`, and after any command that has
/// not been measured. Timestamps around some submits keep the expectations true.
class Pacer {
  public:
    static constexpr double budget = 0.1;

    Pacer(const LogicalDevice& device, Clock& clock);

    bool enabled() const { return enabled_; }
    Duration duration_of(const Launch& launch) const;
    Duration duration_of(const Copy& copy) const;
    Duration duration_of(const Clear& clear) const;
    Duration duration_of(const TextureCopy& copy) const;

    /// Call before recording a command, before a user's timestamp, and at the end of batch `tick`.
    void before_command(const Duration& duration, CommandList& commands);
    void before_timestamp(CommandList& commands);
    void end_batch(Tick tick, CommandList& commands);
    /// Reads the timestamps of the batches up to `completed`.
    void learn(Tick completed);

  private:
    /// The commands between two timestamps, and what was expected of each.
    struct Sample {
        struct Member {
            std::shared_ptr<Durations> table;
            std::size_t index;
            double expected;
        };
        std::unique_ptr<Timestamp> start, end;
        std::vector<Member> members;
        double expected = 0;
        Tick tick = std::numeric_limits<Tick>::max();
    };

    void end_submit(CommandList& commands);
    static void learn(const Sample& sample, double measured);

    Clock& clock_;
    const bool enabled_;
    const std::shared_ptr<Durations> copies_ = std::make_shared<Durations>();

    // Of the submit that is being recorded.
    double expected_ = 0;
    std::size_t commands_ = 0;
    bool after_timestamp_ = false;
    Sample sample_;

    std::uint64_t submits_ = 0;
    std::deque<Sample> pending_;
};

} // namespace kernlet::backend::vulkan
