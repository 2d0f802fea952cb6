#include "backends/cuda/memory.hpp"

#include "backends/common/native.hpp"

namespace kernlet::backend::cuda {
namespace {

class DeviceMemory final : public Memory {
  public:
    DeviceMemory(const Context& context, std::uint64_t size) : context_(context) {
        const Current current(context);
        DevicePointer start = 0;
        check(context.cu.allocate(&start, size), "allocate device memory");
        address = start;
    }
    ~DeviceMemory() override {
        const Current current(context_);
        context_.cu.free(address);
    }

  private:
    const Context& context_;
};

/// Pinned host memory, which the GPU reaches across the bus.
class MappedMemory final : public Memory {
  public:
    MappedMemory(const Context& context, Owned<void*> pinned) : pinned_(std::move(pinned)) {
        const Current current(context);
        DevicePointer start = 0;
        check(context.cu.host_device_pointer(&start, pinned_.get(), 0), "map host memory");
        host = static_cast<std::byte*>(pinned_.get());
        address = start;
        skew = address % 256;
    }

  private:
    Owned<void*> pinned_;
};

} // namespace

std::unique_ptr<Memory> allocate(const Context& context, std::uint64_t size, MemoryKind kind) {
    if (kind == MemoryKind::device) {
        return std::make_unique<DeviceMemory>(context, size);
    }
    return std::make_unique<MappedMemory>(
        context, create(context, "allocate pinned host memory", context.cu.host_free,
                        context.cu.host_allocate, size, host_portable_and_mapped));
}

std::unique_ptr<Memory> import_host(const Context& context, std::span<std::byte> bytes) {
    const Current current(context);
    // Not rounded to pages: other libraries' copies fail on a range that is only partly registered.
    if (context.cu.host_register(bytes.data(), bytes.size(), host_portable_and_mapped) !=
        Result::success) {
        return nullptr;
    }
    return std::make_unique<MappedMemory>(
        context, Owned<void*>(bytes.data(), {&context, context.cu.host_unregister}));
}

MemcpyNode node_for(const BoxCopy& box) {
    const auto side = [](const BoxCopy::Side& each) {
        return MemcpyNode::Side{
            .address = address_of(each.start), .pitch = each.pitch, .height = each.height};
    };
    return {side(box.from), side(box.to), box.size[0], box.size[1], box.size[2]};
}

} // namespace kernlet::backend::cuda
