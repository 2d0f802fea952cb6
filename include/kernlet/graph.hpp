#pragma once

#include <kernlet/export.hpp>
#include <kernlet/future.hpp>

#include <cstddef>
#include <memory>

namespace kernlet {

namespace runtime {
class GraphState;
}

/// Recorded launches and copies. It keeps, and always replays on, the buffers that it recorded.
class KERNLET_API Graph {
  public:
    explicit Graph(std::shared_ptr<runtime::GraphState> state) : state_(std::move(state)) {}

    /// Queues a replay.
    Future operator()() const;
    /// The number of commands in it.
    std::size_t size() const;

    /// Starts to capture this thread's work on the graph's device, once. Device::record(callable)
    /// calls these three.
    void begin() const;
    /// Stops capturing, and prepares the replay.
    void end() const;
    /// Stops capturing, and leaves the graph unusable.
    void cancel() const;

  private:
    std::shared_ptr<runtime::GraphState> state_;
};

} // namespace kernlet
