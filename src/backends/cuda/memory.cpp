#include "backends/cuda/memory.hpp"

#include <fmt/format.h>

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

std::unique_ptr<Memory> import_device(const Context& context, std::uint64_t address) {
    const Current current(context);
    const auto attribute = [&](PointerAttribute which) {
        int value = 0;
        context.cu.pointer_attribute(&value, which, address);
        return value;
    };
    // Host memory and managed memory belong to no one GPU.
    if (const int owner = attribute(PointerAttribute::device_ordinal);
        owner != context.device && attribute(PointerAttribute::memory_type) == memory_type_device &&
        attribute(PointerAttribute::is_managed) == 0) {
        throw ArgumentError(fmt::format("The tensor is on another GPU, CUDA's number {}.\nCopy it "
                                        "to this one, or use a device on that one.",
                                        owner));
    }
    auto memory = std::make_unique<Memory>();
    memory->address = address;
    memory->skew = address % 256;
    return memory;
}

// cuCtxSynchronize spoils any graph that is being captured, and no call tells whether one is.
// Unmapping memory waits for the same work, since any kernel might use it, but spares captures.
void wait_for_all_streams(const Context& context) {
    constexpr std::size_t page = 2 << 20;
    const Current current(context);
    DevicePointer spare = 0;
    const bool mapped = context.cu.allocate(&spare, page) == Result::success;
    check(mapped ? context.cu.free(spare) : context.cu.context_synchronize(), "wait for the GPU");
}

} // namespace kernlet::backend::cuda
