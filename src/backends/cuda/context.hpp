#pragma once

#include "backends/cuda/api.hpp"

#include <memory>
#include <type_traits>

namespace kernlet::backend::cuda {

/// A GPU's primary context: the one that PyTorch, CuPy and JAX use too.
class Context {
  public:
    explicit Context(int ordinal);
    Context(const Context&) = delete;
    Context& operator=(const Context&) = delete;
    ~Context();

    const Api& cu = api();
    int device = 0;
    ContextHandle handle = nullptr;
    /// 90 is compute capability 9.0.
    int capability = 0;
    int multiprocessors = 0;
    int group_memory = 0;
};

/// The compute capability of a device, as Context::capability.
int capability_of(int ordinal);

/// Makes a context current while it lives, and then leaves the thread as it was. If that fails, so
/// does the next call of the driver.
///
/// It also relaxes the thread's capture mode. Otherwise, while another library captures a graph,
/// even a look at one of kernlet's own events would fail, and spoil that graph.
class Current {
  public:
    explicit Current(const Context& context) : cu_(context.cu) {
        cu_.exchange_capture_mode(&mode_);
        ContextHandle current = nullptr;
        cu_.context_current(&current);
        pushed_ = current != context.handle && cu_.context_push(context.handle) == Result::success;
    }
    Current(const Current&) = delete;
    Current& operator=(const Current&) = delete;
    ~Current() {
        if (ContextHandle popped = nullptr; pushed_) {
            cu_.context_pop(&popped);
        }
        cu_.exchange_capture_mode(&mode_);
    }

  private:
    const Api& cu_;
    int mode_ = capture_mode_relaxed;
    bool pushed_;
};

template <class Handle> struct Release {
    const Context* context = nullptr;
    Result (*destroy)(Handle) = nullptr;

    void operator()(Handle handle) const {
        const Current current(*context);
        destroy(handle);
    }
};

template <class Handle>
using Owned = std::unique_ptr<std::remove_pointer_t<Handle>, Release<Handle>>;

/// Calls `make(&handle, arguments...)` in `context`, and owns what it made.
template <class Handle, class... Parameters>
Owned<Handle> create(const Context& context, const char* action, Result (*destroy)(Handle),
                     Result (*make)(Handle*, Parameters...),
                     std::type_identity_t<Parameters>... arguments) {
    const Current current(context);
    Handle handle = nullptr;
    check(make(&handle, arguments...), action);
    return {handle, {&context, destroy}};
}

/// A stream that does not wait for the default stream.
inline Owned<StreamHandle> create_stream(const Context& context) {
    return create(context, "create a stream", context.cu.stream_destroy, context.cu.stream_create,
                  stream_non_blocking);
}

inline Owned<EventHandle> create_event(const Context& context, unsigned flags) {
    return create(context, "create an event", context.cu.event_destroy, context.cu.event_create,
                  flags);
}

} // namespace kernlet::backend::cuda
