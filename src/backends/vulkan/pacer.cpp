#include "backends/vulkan/pacer.hpp"

#include <bit>
#include <cmath>
#include <utility>

namespace kernlet::backend::vulkan {
namespace {

// Timestamps would slow a small launch that is waited for, so few short submits get them.
constexpr std::size_t many_commands = 8;
constexpr double long_time = Pacer::budget / 10;
constexpr std::uint64_t sampling_period = 16;

std::size_t class_of(std::uint64_t size) { return std::bit_width(size); }

} // namespace

// A software driver has no watchdog, and Mesa's waits for all work when a timestamp is read.
Pacer::Pacer(const LogicalDevice& device, Clock& clock)
    : clock_(clock), enabled_(!device.physical.software() && device.physical.timestamp_bits != 0 &&
                              !disabled("pacing")) {}

Duration Pacer::duration_of(const Launch& launch) const {
    const auto& [x, y, z] = launch.groups;
    return {static_cast<const PacedPipeline&>(*launch.pipeline).durations,
            launch.indirect.memory ? 0 : class_of(x * y * z)};
}
Duration Pacer::duration_of(const Copy& copy) const { return {copies_, class_of(copy.to.size)}; }
Duration Pacer::duration_of(const Clear& clear) const {
    return {copies_, class_of(clear.range.size)};
}
Duration Pacer::duration_of(const TextureCopy& copy) const {
    return {copies_, class_of(copy.bytes.size)};
}

void Pacer::before_command(const Duration& duration, CommandList& commands) {
    if (!enabled_) {
        return;
    }
    if (expected_ >= budget) {
        end_submit(commands);
    }
    after_timestamp_ = false;
    const double seconds = duration.seconds();
    expected_ += seconds;
    ++commands_;
    if (!sample_.start) {
        if (commands_ < many_commands && expected_ < long_time && submits_ % sampling_period != 0) {
            return;
        }
        sample_.start = clock_.read(commands);
    }
    sample_.expected += seconds;
    auto& members = sample_.members;
    if (members.empty() || members.back().table != duration.table ||
        members.back().index != duration.index) {
        members.push_back({duration.table, duration.index, seconds});
    }
}

// A profile reads the clock before and after each command. A cut between one command's second
// reading and the next one's first adds to neither's time.
void Pacer::before_timestamp(CommandList& commands) {
    if (std::exchange(after_timestamp_, true) && expected_ >= budget) {
        end_submit(commands);
    }
}

void Pacer::end_submit(CommandList& commands) {
    if (sample_.start) {
        sample_.end = clock_.read(commands);
        pending_.push_back(std::exchange(sample_, {}));
    }
    commands.cut();
    expected_ = 0;
    commands_ = 0;
    ++submits_;
}

void Pacer::end_batch(Tick tick, CommandList& commands) {
    end_submit(commands);
    for (auto sample = pending_.rbegin(); sample != pending_.rend() && sample->tick > tick;
         ++sample) {
        sample->tick = tick;
    }
}

void Pacer::learn(Tick completed) {
    for (; !pending_.empty() && pending_.front().tick <= completed; pending_.pop_front()) {
        const Sample& sample = pending_.front();
        learn(sample, clock_.seconds_between(*sample.start, *sample.end));
    }
}

void Pacer::learn(const Sample& sample, double measured) {
    // Never 0, which no later measurement could scale.
    measured = std::max(measured, 1e-7);
    // Any one of several may be what has become slow, so each is then measured alone.
    const bool surprise =
        sample.members.size() > 1 && measured > budget && measured > 4 * sample.expected;
    for (const auto& [table, index, expected] : sample.members) {
        double& seconds = table->seconds[index];
        if (surprise) {
            seconds = unmeasured;
        } else if (std::isinf(expected)) {
            seconds = measured;
        } else if (std::isfinite(sample.expected)) {
            seconds = expected * measured / sample.expected;
        }
    }
}

} // namespace kernlet::backend::vulkan
