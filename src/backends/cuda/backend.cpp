#include "backends/common/linear_texture.hpp"
#include "backends/common/target_limits.hpp"
#include "backends/cuda/driver.hpp"
#include "backends/cuda/memory.hpp"
#include "backends/cuda/progress.hpp"
#include "backends/cuda/queue.hpp"
#include "backends/cuda/sharing.hpp"

#include "platform/process.hpp"

#include <kernlet/error.hpp>

#include <fmt/format.h>

namespace kernlet::backend::cuda {
namespace {

/// KERNLET_CUDA_ARCH has a new GPU run the PTX of an older one.
std::uint32_t assumed_capability(const Context& context) {
    const std::string wanted = platform::variable("KERNLET_CUDA_ARCH");
    return wanted.empty() ? context.capability
                          : std::min<std::uint32_t>(context.capability,
                                                    capability_named(wanted, "KERNLET_CUDA_ARCH"));
}

Info describe(const Context& context, int ordinal) {
    std::array<char, 256> name{};
    std::size_t memory_size = 0;
    check(context.cu.device_name(name.data(), name.size() - 1, context.device), "query the GPU");
    check(context.cu.device_memory(&memory_size, context.device), "query the GPU");
    Info info{.name = name.data(),
              .environment = native_environment(compiler::Target::cuda),
              .eager = true,
              // Well below the 1,021 commands that the driver queues. Past that it blocks the
              // caller itself, where neither Ctrl-C nor another Python thread gets through.
              .batch_size = 48,
              .max_batches = 5,
              .addresses = AddressKind::cuda,
              .interop_index = ordinal};
    info.environment.capability = assumed_capability(context);
    // A group that has started keeps running, so a later one may wait for it.
    info.environment.features.emplace("forward_progress");
    Limits& limits = info.environment.limits;
    limits.memory_size = limits.max_buffer_size = memory_size;
    limits.max_storage_binding_size = limits.max_uniform_binding_size = memory_size;
    limits.max_group_memory = context.group_memory;
    take_on_target_limits(info.environment);
    return info;
}

class CudaBackend final : public Backend {
  public:
    explicit CudaBackend(int ordinal) : context_(ordinal), info_(describe(context_, ordinal)) {}

    const Info& info() const override { return info_; }
    Sharing* sharing() override { return &sharing_; }

    std::unique_ptr<Memory> allocate(std::uint64_t size, MemoryKind kind) override {
        return cuda::allocate(context_, size, kind);
    }
    std::unique_ptr<Memory> import_host(std::span<std::byte> bytes) override {
        return cuda::import_host(context_, bytes);
    }
    std::unique_ptr<Texture> create_texture(const TextureLayout& layout) override {
        return std::make_unique<LinearTexture>(*this, layout);
    }

    std::string compiler_identity() override {
        return fmt::format("sm_{} {}", context_.capability, context_.cu.version);
    }
    std::unique_ptr<Pipeline> build(const compiler::Program& program,
                                    std::string& binary) override {
        return std::make_unique<CudaPipeline>(context_, program, binary);
    }
    std::unique_ptr<Graph> build_graph(std::span<const Command> commands) override {
        return std::make_unique<CudaGraph>(context_, commands);
    }

    void run(const Launch& launch) override { queue_.run(launch); }
    void run(const Copy& copy) override { queue_.run(copy); }
    void run(const Clear& clear) override { queue_.run(clear); }
    void run(const TextureCopy& copy) override { queue_.run(copy); }
    void run(Graph& graph) override { queue_.run(static_cast<CudaGraph&>(graph)); }
    std::unique_ptr<Timestamp> timestamp() override { return queue_.timestamp(); }
    void submit(Tick tick) override {
        queue_.catch_up();
        progress_.submit(tick);
    }

    Tick completed() override { return progress_.completed(); }
    bool wait(Tick tick, std::chrono::nanoseconds timeout) override {
        return progress_.wait(tick, timeout);
    }
    double seconds_between(const Timestamp& from, const Timestamp& to) override {
        const Current current(context_);
        float milliseconds = 0;
        check(context_.cu.event_elapsed(&milliseconds,
                                        static_cast<const CudaTimestamp&>(from).event.get(),
                                        static_cast<const CudaTimestamp&>(to).event.get()),
              "read the clock");
        return milliseconds / 1e3;
    }

  private:
    const Context context_;
    const Info info_;

    Queue queue_{context_};
    Progress progress_{context_, queue_.own_stream()};
    CudaSharing sharing_{context_, queue_};
};

/// CUDA's numbers of the GPUs that are new enough. It puts the fastest first.
std::vector<int> usable_ordinals() {
    check(api().init(0), "start");
    int count = 0;
    check(api().device_count(&count), "count the GPUs");
    std::vector<int> ordinals;
    for (int ordinal = 0; ordinal < count; ++ordinal) {
        if (capability_of(ordinal) >= oldest_capability) {
            ordinals.push_back(ordinal);
        }
    }
    if (ordinals.empty()) {
        throw DeviceError("cuda found no GPU of compute capability 7.0 (Volta) or later. An older "
                          "one may work as vulkan.");
    }
    return ordinals;
}

} // namespace

std::vector<Adapter> adapters() { return std::vector<Adapter>(usable_ordinals().size()); }

std::unique_ptr<Backend> open(std::size_t index) {
    return std::make_unique<CudaBackend>(usable_ordinals().at(index));
}

} // namespace kernlet::backend::cuda
