#include "backends/cuda/graph.hpp"

#include "backends/cuda/memory.hpp"

#include <utility>

namespace kernlet::backend::cuda {
namespace {

/// Adds nodes by hand. Capturing a stream would break any other thread's device-wide wait.
class Builder {
  public:
    explicit Builder(const Context& context)
        : context_(context), cu_(context.cu),
          graph_(create(context, "create a graph", cu_.graph_destroy, cu_.graph_create, 0)) {}

    void operator()(const Launch& launch) {
        KernelCall call;
        static_cast<CudaPipeline*>(launch.pipeline)->prepare(launch, call);
        if (call.may_overlap && last_may_overlap_ && cu_.graph_add_edges) {
            const NodeHandle earlier = std::exchange(last_, nullptr);
            append(cu_.graph_add_kernel, &call.node);
            check(cu_.graph_add_edges(graph_.get(), &earlier, &last_, &programmatic_edge, 1),
                  "add to a graph");
        } else {
            append(cu_.graph_add_kernel, &call.node);
        }
        last_may_overlap_ = call.may_overlap;
    }
    void operator()(const Copy& copy) {
        const MemcpyNode node{.from = {.address = address_of(copy.from)},
                              .to = {.address = address_of(copy.to)},
                              .width = copy.to.size,
                              .height = 1,
                              .depth = 1};
        append(cu_.graph_add_copy, &node, context_.handle);
    }
    void operator()(const Clear& clear) {
        const MemsetNode node{.to = address_of(clear.range),
                              .element_size = 4,
                              .width = clear.range.size / 4,
                              .height = 1};
        append(cu_.graph_add_fill, &node, context_.handle);
    }
    void operator()(const TextureCopy& copy) {
        const BoxCopy box = LinearTexture::as_copy(copy);
        if (box.is_one_row()) {
            return (*this)(box.row());
        }
        const MemcpyNode node = node_for(box);
        append(cu_.graph_add_copy, &node, context_.handle);
    }

    Owned<ExecutableHandle> finish() {
        return create(context_, "prepare a graph", cu_.executable_destroy, cu_.graph_instantiate,
                      graph_.get(), 0);
    }

  private:
    template <class Add, class... Arguments> void append(Add add, Arguments... arguments) {
        NodeHandle node = nullptr;
        check(add(&node, graph_.get(), last_ ? &last_ : nullptr, last_ ? 1 : 0, arguments...),
              "add to a graph");
        last_ = node;
        last_may_overlap_ = false;
    }

    const Context& context_;
    const Api& cu_;
    Owned<GraphHandle> graph_;
    NodeHandle last_ = nullptr;
    bool last_may_overlap_ = false;
};

} // namespace

CudaGraph::CudaGraph(const Context& context, std::span<const Command> commands) {
    const Current current(context);
    Builder builder(context);
    for (const Command& command : commands) {
        std::visit(builder, command);
    }
    executable_ = builder.finish();
}

} // namespace kernlet::backend::cuda
