#include "backends/cuda/queue.hpp"

#include <kernlet/error.hpp>

namespace kernlet::backend::cuda {

Queue::Queue(const Context& context)
    : context_(context), cu_(context.cu), stream_(create_stream(context)),
      hand_over_(create_event(context, event_disable_timing)) {}

StreamHandle Queue::between_launches() {
    last_may_overlap_ = false;
    return stream();
}

void Queue::run(const Launch& launch) {
    const Current current(context_);
    KernelCall call;
    static_cast<CudaPipeline*>(launch.pipeline)->prepare(launch, call);
    const bool overlap = call.may_overlap && last_may_overlap_;
    const LaunchConfiguration configuration{call.node.geometry, stream(),
                                            &programmatic_serialization, overlap ? 1u : 0u};
    check(cu_.launch(&configuration, call.node.function, call.node.parameters, nullptr),
          "launch a kernel");
    last_may_overlap_ = call.may_overlap;
}

void Queue::run(const Copy& copy) {
    const Current current(context_);
    check(cu_.copy(address_of(copy.to), address_of(copy.from), copy.to.size, between_launches()),
          "copy memory");
}

void Queue::run(const Clear& clear) {
    const Current current(context_);
    check(cu_.fill_words(address_of(clear.range), 0, clear.range.size / 4, between_launches()),
          "clear memory");
}

void Queue::run(const CudaGraph& graph) {
    const Current current(context_);
    check(cu_.graph_launch(graph.handle(), between_launches()), "launch a graph");
}

std::unique_ptr<Timestamp> Queue::timestamp() {
    const Current current(context_);
    auto reading = std::make_unique<CudaTimestamp>();
    reading->event = create_event(context_, 0);
    check(cu_.event_record(reading->event.get(), between_launches()), "read the clock");
    return reading;
}

void Queue::order(StreamHandle earlier, StreamHandle later) {
    const Current current(context_);
    // Either order would spoil the capture, and one would draw kernlet's own stream into it.
    int capturing = 0;
    check(cu_.stream_is_capturing(earlier == stream() ? later : earlier, &capturing),
          "order work against another stream");
    if (capturing) {
        throw ArgumentError("The other library's stream is capturing a CUDA graph, which kernlet "
                            "cannot join.\nLaunch, or hand the memory over, outside the capture.");
    }
    last_may_overlap_ = false;
    // A wait holds on to the event's state at the call, so one event serves for all.
    check(cu_.event_record(hand_over_.get(), earlier), "order work against another stream");
    check(cu_.stream_wait(later, hand_over_.get(), 0), "order work against another stream");
}

} // namespace kernlet::backend::cuda
