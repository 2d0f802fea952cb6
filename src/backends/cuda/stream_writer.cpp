#include "backends/cuda/stream_writer.hpp"

#include "backends/cuda/memory.hpp"

namespace kernlet::backend::cuda {

StreamHandle StreamWriter::between_launches() {
    last_may_overlap_ = false;
    return stream_;
}

void StreamWriter::run(const Launch& launch) {
    KernelCall call;
    static_cast<CudaPipeline*>(launch.pipeline)->prepare(launch, call);
    const bool overlap = call.may_overlap && last_may_overlap_;
    const LaunchConfiguration configuration{call.node.geometry, stream_,
                                            &programmatic_serialization, overlap ? 1u : 0u};
    check(cu_->launch(&configuration, call.node.function, call.node.parameters, nullptr),
          "launch a kernel");
    last_may_overlap_ = call.may_overlap;
}

void StreamWriter::run(const Copy& copy) {
    check(cu_->copy(address_of(copy.to), address_of(copy.from), copy.to.size, between_launches()),
          "copy memory");
}

void StreamWriter::run(const Clear& clear) {
    check(cu_->fill_words(address_of(clear.range), 0, clear.range.size / 4, between_launches()),
          "clear memory");
}

void StreamWriter::run(const TextureCopy& copy) {
    const BoxCopy box = LinearTexture::as_copy(copy);
    if (box.is_one_row()) {
        return run(box.row());
    }
    const MemcpyNode node = node_for(box);
    check(cu_->copy_box(&node, between_launches()), "copy texels");
}

void StreamWriter::run(const CudaGraph& graph) {
    check(cu_->graph_launch(graph.handle(), between_launches()), "launch a graph");
}

void StreamWriter::run(const CudaTimestamp& reading) {
    check(cu_->event_record(reading.event.get(), between_launches()), "read the clock");
}

void StreamWriter::wait_for(EventHandle event) {
    check(cu_->stream_wait(between_launches(), event, 0), "order work against another stream");
}

void StreamWriter::mark(EventHandle event) const {
    check(cu_->event_record(event, stream_), "order work against another stream");
}

} // namespace kernlet::backend::cuda
