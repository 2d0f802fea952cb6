#pragma once

#include "bindings.hpp"

#include <optional>
#include <span>

/// All that touches NumPy's C interface.
namespace kernlet::python {

void import_numpy();

bool is_array(nb::handle object);
/// Whether it is one of NumPy's own integer or floating scalars, such as np.float32(1).
bool is_numpy_integer(nb::handle object);
bool is_numpy_float(nb::handle object);
/// One element of a structured array.
bool is_numpy_record(nb::handle object);

/// Anything that np.dtype takes. Byte order is dropped.
DType to_dtype(nb::handle dtype);
nb::object to_python(const DType& dtype);
/// An int or a sequence of ints. If `count` is given, one dimension may be -1.
Shape to_shape(nb::handle shape, std::optional<std::size_t> count = std::nullopt);
nb::tuple to_python(const Shape& shape);

/// A C-contiguous NumPy array in native byte order.
struct HostArray {
    nb::object array;
    std::span<std::byte> bytes;
    Shape shape;
    DType dtype;
    bool writable = false;

    /// `object` itself, if it is such an array.
    static std::optional<HostArray> of(nb::handle object);
    /// `data` as `Device.array` converts it. Arrays that need no conversion are not copied.
    static HostArray convert(nb::handle data, nb::handle dtype = nb::none());
    /// A new array. Its contents are undefined.
    static HostArray empty(const Shape& shape, const DType& dtype);
};

/// An array over `data`, which `owner` keeps alive.
nb::object array_over(std::byte* data, const Shape& shape, const DType& dtype,
                      std::shared_ptr<void> owner);

/// Waits for the buffer, and copies it to a new array or into `out`.
nb::object to_numpy(const Buffer& buffer, nb::handle out = nb::none());

} // namespace kernlet::python
