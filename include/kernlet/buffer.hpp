#pragma once

#include <kernlet/dtype.hpp>
#include <kernlet/export.hpp>
#include <kernlet/future.hpp>
#include <kernlet/shape.hpp>
#include <kernlet/value.hpp>

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <ranges>
#include <span>
#include <vector>

namespace kernlet {

namespace runtime {
class Storage;
}
class Device;
class Readback;
class Texture;

/// Elements that lie back to back in host memory: a std::vector, std::array or std::span.
template <class Range>
concept HostRange = std::ranges::contiguous_range<Range> && std::ranges::sized_range<Range> &&
    std::is_trivially_copyable_v<std::ranges::range_value_t<Range>>;

/// A C-contiguous device array. Copies of it, and its views, share the memory.
class KERNLET_API Buffer {
  public:
    Buffer(std::shared_ptr<runtime::Storage> storage, std::size_t offset, const Shape& shape,
           const DType& dtype);

    const Shape& shape() const { return shape_; }
    const DType& dtype() const { return dtype_; }
    std::size_t nbytes() const { return shape_.count() * dtype_.size(); }
    /// The length of the first axis.
    std::size_t size() const;
    /// The number of elements, which NumPy calls the size.
    std::size_t count() const { return shape_.count(); }
    std::size_t ndim() const { return shape_.rank(); }
    Device device() const;

    /// Whether it came from `shared` or `wrap`.
    bool is_shared() const;
    /// Whether host and device address the same bytes. False for a `wrap` that is mirrored.
    bool zero_copy() const;
    /// A shared buffer's live memory, safe to touch while no queued work uses the buffer.
    std::span<std::byte> host_bytes() const;
    template <class T> std::span<T> host() const {
        require(dtype_of<T>());
        return {reinterpret_cast<T*>(host_bytes().data()), nbytes() / sizeof(T)};
    }

    /// Whether the two have a byte in common.
    bool overlaps(const Buffer& other) const;

    /// Rows `begin` to `end` of the first axis.
    Buffer slice(std::size_t begin, std::size_t end) const;
    /// One row, without the first axis. A negative index counts from the end.
    Buffer operator[](std::int64_t index) const;
    Buffer reshape(const Shape& shape) const;
    /// The same bytes as another type. The last axis grows or shrinks to fit.
    Buffer view(const DType& dtype) const;

    /// Overwrites it in queue order. `bytes` may be reused at once.
    void write_bytes(std::span<const std::byte> bytes) const;
    template <HostRange Range> void write(const Range& data) const {
        require(dtype_of<std::ranges::range_value_t<Range>>());
        write_bytes(std::as_bytes(std::span(data)));
    }
    /// Copies a buffer of the same device, dtype and size. The two may overlap.
    void write(const Buffer& source) const;
    /// Copies one level of a texture with the same size, and the type of its channels.
    void write(const Texture& source, std::uint32_t level = 0) const;
    /// Sets every element to a number that its dtype can hold, or to the bytes of one element.
    void fill(const Value& value) const;

    /// A new buffer with the same contents.
    Buffer copy() const;
    /// A new buffer, with each element converted as NumPy's `astype` does.
    Buffer astype(const DType& dtype) const;

    /// Waits, and copies it to `bytes`.
    void read_bytes(std::span<std::byte> bytes) const;
    /// Waits, and returns a copy in recycled host memory, which is much faster than fresh pages.
    std::shared_ptr<std::byte> to_host() const;
    /// Waits, and returns a copy. `T` must be its dtype, a struct of that size, or std::byte.
    template <class T> std::vector<T> to_vector() const {
        require(dtype_of<T>(), std::is_same_v<T, std::byte>);
        std::vector<T> result(nbytes() / sizeof(T));
        read_bytes(std::as_writable_bytes(std::span(result)));
        return result;
    }
    /// Waits, and returns its only element.
    template <class T> T item() const {
        require(dtype_of<T>());
        T result{};
        only_element().read_bytes(std::as_writable_bytes(std::span(&result, 1)));
        return result;
    }
    /// A view of shape (). It must have exactly one element.
    Buffer only_element() const;
    /// Queues a copy of the buffer as it stands at this point in the queue.
    Readback read() const;

    /// What a shader's pointer to the first element holds. It stays valid while any view of this
    /// memory lives, and launches that follow pointers stay in order with all other uses of it.
    std::uint64_t address() const;
    /// Where other libraries on this device find the first element. See Device::interop.
    /// The memory is not reused before all work on the hardware has been waited for.
    std::uintptr_t export_address() const;

    /// From now on, work that may write this buffer or any view of its memory is an ArgumentError.
    void make_read_only() const;
    /// Has each call that may write this buffer, or any view of its memory, call `notify` first.
    /// Set it before another thread has the buffer.
    void on_write(std::function<void()> notify) const;

    const std::shared_ptr<runtime::Storage>& storage() const { return storage_; }
    /// Bytes from the start of `storage()`.
    std::size_t offset() const { return offset_; }

  private:
    void require(const DType& element, bool raw = false) const;

    std::shared_ptr<runtime::Storage> storage_;
    std::size_t offset_;
    Shape shape_;
    DType dtype_;
};

/// A future with a buffer's contents.
class KERNLET_API Readback : public Future {
  public:
    Readback(Future future, Buffer copy) : Future(std::move(future)), copy_(std::move(copy)) {}

    /// The copy: a shared buffer, filled once the future is done.
    const Buffer& buffer() const { return copy_; }
    /// Waits for the copy and returns it.
    template <class T> std::vector<T> to_vector() const { return copy_.to_vector<T>(); }

  private:
    Buffer copy_;
};

} // namespace kernlet
