#include "backends/cuda/queue.hpp"

namespace kernlet::backend::cuda {

Queue::Queue(const Context& context, Copier& copier)
    : context_(context), cu_(context.cu), copier_(copier),
      stream_(create(context, "create a stream", cu_.stream_destroy, cu_.stream_create,
                     stream_non_blocking)),
      hand_over_(create_event(context, event_disable_timing)) {}

void Queue::launch(const KernelNode& node) {
    check(cu_.launch(node.function, node.grid[0], node.grid[1], node.grid[2], node.block[0],
                     node.block[1], node.block[2], node.shared_size, stream(), node.parameters,
                     nullptr),
          "launch a kernel");
}

void Queue::run(const Launch& launch) {
    const Current current(context_);
    KernelCall call;
    static_cast<CudaPipeline*>(launch.pipeline)->prepare(launch, call);
    this->launch(call.node);
}

void Queue::run(const Copy& copy) {
    const Current current(context_);
    if (KernelCall call; copier_.prepare(copy, call)) {
        return launch(call.node);
    }
    check(cu_.copy(address_of(copy.to), address_of(copy.from), copy.to.size, stream()),
          "copy memory");
}

void Queue::run(const Clear& clear) {
    const Current current(context_);
    check(cu_.fill_words(address_of(clear.range), 0, clear.range.size / 4, stream()),
          "clear memory");
}

void Queue::run(const CudaGraph& graph) {
    const Current current(context_);
    check(cu_.graph_launch(graph.handle(), stream()), "launch a graph");
}

std::unique_ptr<Timestamp> Queue::timestamp() {
    const Current current(context_);
    auto reading = std::make_unique<CudaTimestamp>();
    reading->event = create_event(context_, 0);
    check(cu_.event_record(reading->event.get(), stream()), "read the clock");
    return reading;
}

void Queue::order(StreamHandle earlier, StreamHandle later) {
    const Current current(context_);
    // A wait holds on to the event's state at the call, so one event serves for all.
    check(cu_.event_record(hand_over_.get(), earlier), "order work against another stream");
    check(cu_.stream_wait(later, hand_over_.get(), 0), "order work against another stream");
}

} // namespace kernlet::backend::cuda
