#pragma once

#include "backends/cuda/graph.hpp"

namespace kernlet::backend::cuda {

struct CudaTimestamp final : Timestamp {
    Owned<EventHandle> event;
};

/// One stream, which does not wait for the default stream. The methods are Backend's.
class Queue {
  public:
    Queue(const Context& context, Copier& copier);

    StreamHandle stream() const { return stream_.get(); }

    void run(const Launch& launch);
    void run(const Copy& copy);
    void run(const Clear& clear);
    void run(const CudaGraph& graph);
    std::unique_ptr<Timestamp> timestamp();
    /// Makes `later` wait for what `earlier` holds now.
    void order(StreamHandle earlier, StreamHandle later);

  private:
    void launch(const KernelNode& node);

    const Context& context_;
    const Api& cu_;
    Copier& copier_;
    Owned<StreamHandle> stream_;
    Owned<EventHandle> hand_over_;
};

} // namespace kernlet::backend::cuda
