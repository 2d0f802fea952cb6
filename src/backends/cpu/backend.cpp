#include "backends/common/linear_texture.hpp"
#include "backends/common/target_limits.hpp"
#include "backends/cpu/driver.hpp"
#include "backends/cpu/queue.hpp"
#include "platform/host.hpp"

#include <kernlet/error.hpp>

#include <fmt/format.h>

namespace kernlet::backend::cpu {
namespace {

using platform::Host;

Info describe(const Host& host) {
    Info info{.name =
                  fmt::format("{} ({} {}), {}-bit vectors", host.name, host.cores,
                              host.cores == 1 ? "thread" : "threads", platform::vector_bytes() * 8),
              .kind = DeviceKind::cpu,
              .environment = native_environment(compiler::Target::cpu),
              .unified = true,
              .addresses = AddressKind::host};
    Limits& limits = info.environment.limits;
    limits.memory_size = limits.max_buffer_size = host.memory_size;
    limits.max_storage_binding_size = limits.max_uniform_binding_size = host.memory_size;
    take_on_target_limits(info.environment);
    return info;
}

class CpuBackend final : public Backend {
  public:
    const Info& info() const override { return info_; }

    std::unique_ptr<Memory> allocate(std::uint64_t size, MemoryKind) override {
        // The system may promise more than it has, and end the process when that is touched.
        if (size > host_.memory_size) {
            throw OutOfMemoryError(
                fmt::format("cpu: {} bytes are more than the {} that this process may use.", size,
                            host_.memory_size));
        }
        static std::atomic<std::uint64_t> count = 0;
        const std::uint64_t offset = count++ * 5 % 16 * buffer_stagger;
        return std::make_unique<OwnMemory>(take_pages(offset + size, platform::PageUse::buffers),
                                           offset);
    }
    std::unique_ptr<Memory> import_host(std::span<std::byte> bytes) override {
        return std::make_unique<HostMemory>(bytes.data());
    }
    std::unique_ptr<Texture> create_texture(const TextureLayout& layout) override {
        return std::make_unique<LinearTexture>(*this, layout);
    }

    std::string compiler_identity() override { return compiler_.identity() + host_.identity; }
    std::unique_ptr<Pipeline> build(const compiler::Program& program,
                                    std::string& binary) override {
        return std::make_unique<CpuPipeline>(compiler_, program, binary);
    }
    std::unique_ptr<Graph> build_graph(std::span<const Command> commands) override {
        auto list = std::make_unique<CommandList>();
        for (const Command& command : commands) {
            std::visit([&](const auto& step) { list->add(step); }, command);
        }
        return list;
    }

    void run(const Launch& launch) override { queue_.open_batch().add(launch); }
    void run(const Copy& copy) override { queue_.open_batch().add(copy); }
    void run(const Clear& clear) override { queue_.open_batch().add(clear); }
    void run(const TextureCopy& copy) override { queue_.open_batch().add(copy); }
    void run(Graph& graph) override { queue_.open_batch().add(static_cast<CommandList&>(graph)); }
    std::unique_ptr<Timestamp> timestamp() override {
        auto reading = std::make_unique<CpuTimestamp>();
        queue_.open_batch().add(*reading);
        return reading;
    }
    void submit(Tick) override { queue_.submit(); }

    Tick completed() override { return queue_.completed(); }
    bool wait(Tick tick, std::chrono::nanoseconds timeout) override {
        return queue_.wait(tick, timeout);
    }
    double seconds_between(const Timestamp& from, const Timestamp& to) override {
        const auto time = [](const Timestamp& reading) {
            return static_cast<const CpuTimestamp&>(reading).time;
        };
        return std::chrono::duration<double>(time(to) - time(from)).count();
    }

  private:
    const Compiler compiler_{};
    const Host host_ = Host::inspect();
    const Info info_ = describe(host_);
    Queue queue_{host_.cores};
};

} // namespace

std::vector<Adapter> adapters() { return {{DeviceKind::cpu}}; }

std::unique_ptr<Backend> open(std::size_t) { return std::make_unique<CpuBackend>(); }

} // namespace kernlet::backend::cpu
