#pragma once

#include "backends/cuda/graph.hpp"

namespace kernlet::backend::cuda {

struct CudaTimestamp final : Timestamp {
    Owned<EventHandle> event;
};

/// One stream. The methods are Backend's.
class Queue {
  public:
    explicit Queue(const Context& context);

    StreamHandle stream() const { return stream_.get(); }

    void run(const Launch& launch);
    void run(const Copy& copy);
    void run(const Clear& clear);
    void run(const CudaGraph& graph);
    std::unique_ptr<Timestamp> timestamp();
    /// Makes `later` wait for what `earlier` holds now.
    void order(StreamHandle earlier, StreamHandle later);

  private:
    /// The stream, for anything but a launch.
    StreamHandle between_launches();

    const Context& context_;
    const Api& cu_;
    Owned<StreamHandle> stream_;
    Owned<EventHandle> hand_over_;
    bool last_may_overlap_ = false;
};

} // namespace kernlet::backend::cuda
