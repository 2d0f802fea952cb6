#include "runtime/device/device_state.hpp"
#include "runtime/memory/host_pool.hpp"
#include "runtime/memory/transfer.hpp"

#include <kernlet/buffer.hpp>
#include <kernlet/device.hpp>

#include <fmt/format.h>

namespace kernlet {
namespace {

using runtime::Storage;

void require_size(const Buffer& buffer, std::size_t size, std::string_view other) {
    if (size != buffer.nbytes()) {
        throw ArgumentError(fmt::format("The buffer of shape {} holds {} bytes, but the {} holds "
                                        "{}.\nThe sizes must match; take a slice to move a part.",
                                        buffer.shape().str(), buffer.nbytes(), other, size));
    }
}

runtime::Tick queue_copy(const Buffer& to, const Buffer& from, std::string_view name) {
    const auto& device = to.storage()->device;
    const std::size_t size = to.nbytes();
    if (size == 0) {
        return device->queue.last();
    }
    runtime::Work work;
    const auto target = work.use(*to.storage(), to.offset(), size, true);
    auto source = work.use(*from.storage(), from.offset(), size, false);
    if (to.overlaps(from)) {
        const auto between = work.hold(Storage::scratch(device, size));
        work.steps.push_back({backend::Copy{between, source}, name});
        source = between;
    }
    work.steps.push_back({backend::Copy{target, source}, name});
    return device->run(work);
}

} // namespace

Buffer::Buffer(std::shared_ptr<Storage> storage, std::size_t offset, const Shape& shape,
               const DType& dtype)
    : storage_(std::move(storage)), offset_(offset), shape_(shape), dtype_(dtype.base()) {
    // As in NumPy, a repeated dtype's dimensions become the array's last.
    for (const std::size_t length : dtype.shape()) {
        shape_.append(static_cast<std::int64_t>(length));
    }
}

std::size_t Buffer::size() const {
    if (shape_.rank() == 0) {
        throw ArgumentError("A buffer of shape () has no first axis. Use reshape(1).");
    }
    return shape_[0];
}

Device Buffer::device() const { return Device(storage_->device); }

bool Buffer::is_shared() const { return storage_->shared; }

bool Buffer::zero_copy() const { return storage_->shared && !storage_->mirrored; }

std::span<std::byte> Buffer::host_bytes() const {
    if (!is_shared()) {
        throw ArgumentError("This buffer is in device memory, so the host has no live view of it.\n"
                            "Copy it, or make it with shared() or wrap().");
    }
    storage_->viewed = true;
    return {storage_->host + offset_, nbytes()};
}

void Buffer::require(const DType& element, bool raw) const {
    const bool opaque = element.is_struct() && element.fields().empty();
    // A struct may also stand for a row of scalars, such as the four floats of a vec4f.
    const bool spans_row =
        shape_.rank() > 0 && element.size() == shape_[shape_.rank() - 1] * dtype_.size();
    if (!raw && element != dtype_ && !(opaque && (element.size() == dtype_.size() || spans_row))) {
        throw ArgumentError(fmt::format(
            "The buffer holds {}, not {}.\nUse its own type, or view() it as the other.",
            dtype_.str(), element.str()));
    }
}

bool Buffer::overlaps(const Buffer& other) const {
    return storage_->place(offset_, nbytes())
        .overlaps(other.storage_->place(other.offset_, other.nbytes()));
}

Buffer Buffer::slice(std::size_t begin, std::size_t end) const {
    if (begin > end || end > size()) {
        throw ArgumentError(fmt::format(
            "The slice from {} to {} does not fit a buffer of length {}.", begin, end, size()));
    }
    Shape shape = end - begin;
    std::size_t row_size = dtype_.size();
    for (std::size_t axis = 1; axis < shape_.rank(); ++axis) {
        shape.append(static_cast<std::int64_t>(shape_[axis]));
        row_size *= shape_[axis];
    }
    return {storage_, offset_ + begin * row_size, shape, dtype_};
}

Buffer Buffer::operator[](std::int64_t index) const {
    const std::size_t row = index < 0 ? size() + index : index;
    if (row >= size()) {
        throw ArgumentError(
            fmt::format("The index {} does not fit a buffer of length {}.", index, size()));
    }
    Shape shape;
    for (const std::size_t length : std::span(shape_).subspan(1)) {
        shape.append(static_cast<std::int64_t>(length));
    }
    return {storage_, offset_ + row * shape.count() * dtype_.size(), shape, dtype_};
}

Buffer Buffer::only_element() const {
    if (count() != 1) {
        throw ArgumentError(fmt::format(
            "A buffer of shape {} has {} elements, so it is not one item.\nIndex it first.",
            shape_.str(), count()));
    }
    return reshape({});
}

Buffer Buffer::reshape(const Shape& shape) const {
    if (shape.count() != shape_.count()) {
        throw ArgumentError(
            fmt::format("A buffer of shape {} has {} elements, so it cannot have the shape {}.",
                        shape_.str(), shape_.count(), shape.str()));
    }
    return {storage_, offset_, shape, dtype_};
}

Buffer Buffer::view(const DType& dtype) const {
    if (dtype.size() == dtype_.size()) {
        return {storage_, offset_, shape_, dtype};
    }
    const std::size_t rank = shape_.rank();
    const std::size_t row_size = (rank > 0 ? shape_[rank - 1] : 1) * dtype_.size();
    if (dtype.size() == 0 || row_size % dtype.size() != 0) {
        throw ArgumentError(fmt::format("Cannot view {} of shape {} as {}: the last axis has {} "
                                        "bytes, which is not a multiple of {}.",
                                        dtype_.str(), shape_.str(), dtype.str(), row_size,
                                        dtype.size()));
    }
    Shape shape;
    for (std::size_t axis = 0; axis + 1 < rank; ++axis) {
        shape.append(static_cast<std::int64_t>(shape_[axis]));
    }
    shape.append(static_cast<std::int64_t>(row_size / dtype.size()));
    return {storage_, offset_, shape, dtype};
}

void Buffer::write_bytes(std::span<const std::byte> bytes) const {
    storage_->device->refuse_while_recording("write host data to a buffer");
    require_size(*this, bytes.size(), "data");
    runtime::upload(*storage_, offset_, bytes);
}

void Buffer::write(const Buffer& source) const {
    if (source.storage_->device != storage_->device) {
        throw ArgumentError(fmt::format(
            "Cannot copy a buffer on {} to one on {}.\nRead it to the host, and write that.",
            source.device().id(), device().id()));
    }
    if (source.dtype_ != dtype_) {
        throw ArgumentError(fmt::format(
            "Cannot copy a buffer of {} to one of {}.\nConvert it with astype(), or view() it.",
            source.dtype_.str(), dtype_.str()));
    }
    require_size(*this, source.nbytes(), "source");
    queue_copy(*this, source, "copy");
}

Buffer Buffer::copy() const {
    Buffer result = device().empty(shape_, dtype_);
    queue_copy(result, *this, "copy");
    return result;
}

Buffer Device::array(const Buffer& source) const {
    if (source.device() == *this) {
        return source.copy();
    }
    state_->refuse_while_recording("copy a buffer from another device");
    return array({source.to_host().get(), source.nbytes()}, source.shape(), source.dtype());
}

void Buffer::read_bytes(std::span<std::byte> bytes) const {
    storage_->device->refuse_while_recording("read a buffer");
    require_size(*this, bytes.size(), "destination");
    runtime::download(*storage_, offset_, bytes);
}

std::shared_ptr<std::byte> Buffer::to_host() const {
    storage_->device->queue.check();
    auto bytes = runtime::host_pool::allocate(nbytes());
    read_bytes({bytes.get(), nbytes()});
    return bytes;
}

Readback Buffer::read() const {
    const auto& device = storage_->device;
    device->refuse_while_recording("read a buffer");
    Buffer snapshot(Storage::allocate(device, nbytes(), backend::MemoryKind::shared,
                                      runtime::MemoryPool::FirstUse::queue),
                    0, shape_, dtype_);
    const runtime::Tick tick = queue_copy(snapshot, *this, "download");
    // Somebody will wait for this, and should not have to wait for what is queued after it.
    device->queue.flush(tick);
    return {Future(device, tick), std::move(snapshot)};
}

Value::Value(const Buffer& buffer) : content(std::make_shared<const Buffer>(buffer)) {}

std::uint64_t Buffer::address() const {
    runtime::DeviceState& device = *storage_->device;
    device.queue.check();
    if (!device.info.environment.features.contains("addresses")) {
        throw ArgumentError(fmt::format(
            "A buffer's address needs the feature 'addresses', which {} lacks: its driver has no "
            "bufferDeviceAddress or shaderInt64.\nUse the device \"cuda\" or \"cpu\".",
            device.id));
    }
    if (storage_->mirrored || storage_->read_only) {
        throw ArgumentError(
            fmt::format("This buffer has no address, since {}.\nTake that of a copy().",
                        storage_->mirrored ? "the driver could not map its memory"
                                           : "its library counts on the memory never changing"));
    }
    return device.addresses.open(*storage_) + offset_;
}

void Buffer::make_read_only() const { storage_->read_only = true; }

void Buffer::on_write(std::function<void()> notify) const {
    storage_->on_write = std::move(notify);
}

std::uintptr_t Buffer::export_address() const {
    const runtime::DeviceState& device = *storage_->device;
    device.queue.check();
    if (!is_shared() && device.info.addresses == backend::AddressKind::none) {
        throw ArgumentError(fmt::format("Other libraries cannot address device memory on {}.\nMake "
                                        "the buffer with shared(), or copy it with numpy().",
                                        device.id));
    }
    storage_->exported = true;
    storage_->unwritten.forget();
    return storage_->address + offset_;
}

} // namespace kernlet
