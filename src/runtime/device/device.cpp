#include "runtime/device/device_state.hpp"
#include "runtime/device/process.hpp"
#include "runtime/device/registry.hpp"
#include "runtime/kernel/kernel_state.hpp"
#include "runtime/memory/host_pool.hpp"
#include "runtime/memory/transfer.hpp"
#include "runtime/queue/graph_state.hpp"
#include "runtime/queue/profile_state.hpp"

#include <kernlet/device.hpp>

#include <fmt/format.h>

#include <array>
#include <cstring>

namespace kernlet {
namespace {

using runtime::Storage;

std::size_t bytes_of(const Shape& shape, const DType& dtype) {
    std::size_t size = 0;
    if (__builtin_mul_overflow(shape.count(), dtype.size(), &size)) {
        throw OutOfMemoryError(
            fmt::format("{} of shape {} takes more than 2^64 bytes.", dtype.str(), shape.str()));
    }
    return size;
}

void require_size(std::size_t size, const Shape& shape, const DType& dtype) {
    if (size != bytes_of(shape, dtype)) {
        throw ArgumentError(fmt::format("{} of shape {} takes {} bytes, but the data has {}.",
                                        dtype.str(), shape.str(), bytes_of(shape, dtype), size));
    }
}

} // namespace

std::string_view name_of(DeviceKind kind) {
    constexpr std::array<std::string_view, 3> names{"gpu", "cpu", "software"};
    return names.at(static_cast<std::size_t>(kind));
}

Device::Device(std::string_view id) : state_(runtime::open_device(id)) {}
Device::Device(Language language, std::string_view id) : Device(id) {
    const auto has_simd_groups = [](const Device& each) {
        return each.limits().max_subgroup_size >= 32;
    };
    if (language == Language::msl && id.empty() && !has_simd_groups(*this)) {
        const std::vector<std::string> ids = devices();
        const auto best = std::ranges::find_if(
            ids, [&](const std::string& each) { return has_simd_groups(Device(each)); });
        *this = best == ids.end() ? *this : Device(*best);
    }
}

const std::string& Device::id() const { return state_->id; }
const std::string& Device::name() const { return state_->info.name; }
std::string_view Device::backend() const {
    return std::string_view(id()).substr(0, id().find(':'));
}
DeviceKind Device::kind() const { return state_->info.kind; }
std::set<Language> Device::languages() const {
    return {Language::wgsl, Language::glsl,  Language::spirv,
            Language::msl,  Language::slang, Language::hlsl};
}
const Features& Device::features() const { return state_->info.environment.features; }
const Limits& Device::limits() const { return state_->info.environment.limits; }
const std::vector<MatrixShape>& Device::matrix_shapes() const {
    return state_->info.environment.matrix_shapes;
}
const std::string& Device::warning() const { return state_->info.warning; }

void Device::wait() const {
    state_->queue.check();
    state_->wait(state_->queue.last());
}

void Device::on_print(std::function<void(std::string_view)> print) const {
    runtime::process::check();
    state_->reports.on_print(std::move(print));
}

MemoryUse Device::memory() const {
    runtime::process::check();
    state_->queue.collect();
    return state_->memory();
}

void Device::trim() const {
    runtime::process::check();
    state_->recent_kernels.clear();
    state_->queue.wait(state_->queue.last());
    state_->reports.deliver(); // It frees what those kernels reported through.
    state_->trim();
    runtime::host_pool::trim();
}

Buffer Device::empty(const Shape& shape, const DType& dtype) const {
    auto storage = Storage::scratch(state_, bytes_of(shape, dtype));
    if (state_->info.environment.target == compiler::Target::cpu && storage->range.size != 0) {
        storage->unwritten.start();
    }
    return {std::move(storage), 0, shape, dtype};
}

Buffer Device::zeros(const Shape& shape, const DType& dtype) const {
    return {runtime::zeroed(state_, bytes_of(shape, dtype)), 0, shape, dtype};
}

Buffer Device::shared(const Shape& shape, const DType& dtype) const {
    const std::size_t size = bytes_of(shape, dtype);
    auto storage = Storage::allocate(state_, size, backend::MemoryKind::shared,
                                     runtime::MemoryPool::FirstUse::host);
    std::memset(storage->host, 0, size);
    return {std::move(storage), 0, shape, dtype};
}

Buffer Device::array(std::span<const std::byte> bytes, const Shape& shape,
                     const DType& dtype) const {
    require_size(bytes.size(), shape, dtype);
    return {runtime::uploaded(state_, bytes), 0, shape, dtype};
}

Buffer Device::wrap(std::span<std::byte> bytes, const Shape& shape, const DType& dtype,
                    std::shared_ptr<void> owner) const {
    require_size(bytes.size(), shape, dtype);
    return {Storage::wrap(state_, bytes, std::move(owner)), 0, shape, dtype};
}

Kernel Device::kernel(const Source& source, const KernelOptions& options) const {
    return Kernel(state_->recent_kernels.get(state_, source, options));
}

bool Device::recording() const { return runtime::GraphState::recording_on(*state_) != nullptr; }

Graph Device::record() const { return Graph(std::make_shared<runtime::GraphState>(state_)); }

Profile Device::profile() const { return Profile(std::make_shared<runtime::ProfileState>(state_)); }

Interop Device::interop() const {
    return {state_->info.addresses == backend::AddressKind::cuda, state_->info.interop_index};
}

Buffer Device::import_cuda(std::uintptr_t address, const Shape& shape, const DType& dtype,
                           std::shared_ptr<void> owner) const {
    state_->require_sharing();
    return {Storage::import_device(state_, address, bytes_of(shape, dtype), std::move(owner)), 0,
            shape, dtype};
}

void Device::follow_stream(std::uintptr_t stream) const {
    state_->require_sharing();
    runtime::Queue::Turn(state_->queue).add([&](backend::Backend& backend) {
        backend.sharing()->follow(stream);
    });
}

void Device::lead_stream(std::uintptr_t stream) const {
    state_->require_sharing();
    runtime::Queue::Turn(state_->queue).add([&](backend::Backend& backend) {
        backend.sharing()->lead(stream);
    });
}

bool Device::is_capturing(std::uintptr_t stream) const {
    state_->require_sharing();
    state_->queue.check();
    return state_->sharing->is_capturing(stream);
}

} // namespace kernlet
