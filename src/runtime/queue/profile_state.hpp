#pragma once

#include "runtime/queue/work.hpp"

#include <kernlet/profile.hpp>

#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

namespace kernlet::runtime {

/// Clock readings around each step, and the entries that they become.
class ProfileState : public Tracked {
  public:
    using Tracked::Tracked;
    ~ProfileState() override;

    void begin();
    void end();
    /// Before and after each step, while this is the device's profile.
    void start(Queue::Turn& turn, std::string_view name);
    void finish(Queue::Turn& turn);
    const std::vector<Profile::Entry>& entries();
    /// Waits, and adds up the times so far.
    double seconds();

  private:
    enum class Stage : std::uint8_t { fresh, timing, ended };
    struct Span {
        std::string name;
        std::unique_ptr<backend::Timestamp> start;
        /// Null if the step failed.
        std::unique_ptr<backend::Timestamp> finish;
    };

    std::unique_ptr<backend::Timestamp> read_clock(Queue::Turn& turn);

    std::atomic<Stage> stage_{Stage::fresh};
    std::shared_ptr<std::vector<Span>> spans_ = std::make_shared<std::vector<Span>>();
    std::once_flag resolved_;
    std::vector<Profile::Entry> entries_;
};

/// What the ProfileName of this thread says, if it has one.
std::optional<std::string> given_name();

} // namespace kernlet::runtime
