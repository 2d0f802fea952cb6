#pragma once

#include "runtime/queue/work.hpp"

#include <memory>
#include <memory_resource>
#include <set>
#include <unordered_map>
#include <vector>

namespace kernlet::runtime {

/// Recorded steps, with everything that they use.
class GraphState : public Tracked {
  public:
    using Tracked::Tracked;
    ~GraphState() override;

    /// The graph that this thread is recording on `device`, or null.
    static GraphState* recording_on(const DeviceState& device);

    void begin();
    void append(const Work& work);
    void end();
    void cancel();
    Tick replay();
    std::size_t size() const { return steps_.size(); }

  private:
    enum class Stage : std::uint8_t { fresh, recording, ready, failed };

    void stop_recording();
    std::span<const backend::Bound> copy(std::span<const backend::Bound> arguments);

    Stage stage_ = Stage::fresh;
    std::pmr::monotonic_buffer_resource arguments_;
    std::vector<Step> steps_;
    std::unordered_map<Tracked*, std::shared_ptr<Tracked>> uses_;
    std::vector<Mirror> mirrors_;
    std::set<Storage*> watched_;
    bool follows_addresses_ = false;
    std::unique_ptr<backend::Graph> prepared_;
};

} // namespace kernlet::runtime
