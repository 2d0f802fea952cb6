#include "numpy.hpp"

#include <fmt/format.h>

namespace kernlet::python {
namespace {

Buffer array(const Device& device, nb::handle data, nb::handle dtype) {
    if (Buffer* source = nullptr; nb::try_cast(data, source) && source &&
                                  (dtype.is_none() || to_dtype(dtype) == source->dtype())) {
        return device.array(*source);
    }
    const HostArray host = HostArray::convert(data, dtype);
    return device.array(host.bytes, host.shape, host.dtype);
}

Buffer wrap(const Device& device, nb::handle memory) {
    const auto host = HostArray::of(is_array(memory) ? nb::borrow(memory)
                                                     : helper("_host", "view_memory")(memory));
    if (!host || !host->writable) {
        throw ArgumentError("wrap needs writable, C-contiguous memory in native byte order.\n"
                            "Use array() to copy this instead.");
    }
    return device.wrap(host->bytes, host->shape, host->dtype, keep_alive(host->array));
}

void write(const Buffer& self, nb::handle data, nb::handle level) {
    if (nb::isinstance<Texture>(data)) {
        self.write(nb::cast<const Texture&>(data), to_count(level, "level"));
    } else if (to_count(level, "level") != 0) {
        throw ArgumentError(
            fmt::format("Only a texture has levels, and this is {}.", describe(data)));
    } else if (nb::isinstance<Buffer>(data)) {
        self.write(nb::cast<const Buffer&>(data));
    } else {
        self.write_bytes(HostArray::convert(data, to_python(self.dtype())).bytes);
    }
}

void fill(const Buffer& self, nb::handle value) {
    if (std::int64_t whole = 0; PyLong_CheckExact(value.ptr()) && nb::try_cast(value, whole)) {
        self.fill(whole);
    } else if (PyFloat_CheckExact(value.ptr()) && self.dtype().size() <= 8) {
        self.fill(PyFloat_AS_DOUBLE(value.ptr()));
    } else if (nb::isinstance<Buffer>(value) && nb::cast<const Buffer&>(value).ndim() == 0) {
        helper("_indexing", "assign")(Buffer(self), nb::ellipsis(), value);
    } else {
        const HostArray host = HostArray::convert(value, to_python(self.dtype()));
        if (host.shape.count() != 1) {
            throw ArgumentError(fmt::format("fill takes one element, but the value has shape "
                                            "{}.\nAssign it with buf[:] = value.",
                                            host.shape.str()));
        }
        self.fill(host.bytes);
    }
}

nb::object index(nb::handle object, nb::handle key) {
    const auto& self = nb::cast<const Buffer&>(object);
    if (self.ndim() > 0 && nb::isinstance<nb::slice>(key)) {
        const auto [start, stop, step, length] = nb::borrow<nb::slice>(key).compute(self.size());
        if (step == 1) {
            return nb::cast(self.slice(start, start + length));
        }
    }
    if (std::int64_t row = 0; self.ndim() > 0 && PyLong_CheckExact(key.ptr()) &&
                              nb::try_cast(key, row) && std::cmp_less(row, self.size()) &&
                              row >= 0) {
        return nb::cast(self[row]);
    }
    return helper("_indexing", "view")(object, key);
}

/// A buffer of shape () acts as its number.
void bind_number(nb::class_<Buffer>& buffer) {
    for (const char* name : {"__float__", "__int__", "__complex__", "__bool__"}) {
        buffer.def(name,
                   [name](nb::handle self) { return helper("_number", "convert")(self, name); });
    }
    for (const char* name : {"__eq__", "__ne__", "__lt__", "__le__", "__gt__", "__ge__"}) {
        buffer.def(
            name,
            [name](nb::handle self, nb::handle other) {
                return helper("_number", "compare")(self, name, other);
            },
            nb::arg().none());
    }
    buffer.def("__format__", [](nb::handle self, nb::handle spec) {
        return helper("_number", "formatted")(self, spec);
    });
    // Defining __eq__ must not keep buffers out of sets and dicts.
    buffer.attr("__hash__") = nb::module_::import_("builtins").attr("object").attr("__hash__");
}

Buffer reshape(const Buffer& self, nb::handle shape, const nb::args& more) {
    return self.reshape(to_shape(more.empty() ? nb::borrow(shape) : nb::make_tuple(shape) + more,
                                 self.shape().count()));
}

nb::object as_array(const Buffer& self, nb::handle dtype, std::optional<bool> copy) {
    nb::object array;
    if (copy == false || (self.is_shared() && !copy)) {
        array = array_over(self.host_bytes().data(), self.shape(), self.dtype(),
                           std::make_shared<Buffer>(self));
    } else {
        array = to_numpy(self);
    }
    return dtype.is_none() ? array : Helper{array.attr("astype")}(dtype, "copy"_a = false);
}

} // namespace

void bind_buffer(nb::module_& module, nb::class_<Device>& device) {
    nb::class_<Buffer> buffer(module, "Buffer", nb::is_weak_referenceable(),
                              "A C-contiguous array on a device.");
    bind_number(buffer);
    buffer.def_prop_ro("shape", [](const Buffer& self) { return to_python(self.shape()); })
        .def_prop_ro("dtype", [](const Buffer& self) { return to_python(self.dtype()); })
        .def_prop_ro("size", &Buffer::count, "The number of elements.")
        .def_prop_ro("ndim", &Buffer::ndim)
        .def_prop_ro("nbytes", &Buffer::nbytes)
        .def_prop_ro("device", [](const Buffer& self) { return to_python(self.device()); })
        .def_prop_ro("zero_copy", &Buffer::zero_copy,
                     "Whether host and device address the same bytes.")
        .def("__len__", &Buffer::size)
        .def("numpy", to_numpy, "out"_a = nb::none(),
             "Wait, and return a copy: a new array, or `out`.")
        .def(
            "read", [](const Buffer& self) { return to_python(self.read()); },
            "A Future of a copy of the buffer as it stands at this point in the queue.")
        .def(
            "item", [](const Buffer& self) { return to_numpy(self.only_element()).attr("item")(); },
            "Wait, and return its only element as a Python object.")
        .def(
            "write", write, "data"_a.none(), "level"_a = 0,
            "Overwrite it in queue order with as many bytes: host data, a buffer, or one level of\n"
            "a texture.")
        .def_prop_ro(
            "address", &Buffer::address,
            "What a shader's pointer to its first element holds, as long as the buffer lives.")
        .def("fill", fill, "value"_a.none(), "Set every element, on the device.")
        .def("copy", &Buffer::copy, "A new buffer with the same contents.")
        .def(
            "astype",
            [](const Buffer& self, nb::handle dtype) { return self.astype(to_dtype(dtype)); },
            "dtype"_a, "A new buffer, converted on the device as NumPy's `astype` converts.")
        .def("__getitem__", index, "key"_a.none(), "A view of one row, or of neighbouring ones.")
        .def(
            "__setitem__",
            [](nb::handle self, nb::handle key, nb::handle value) {
                helper("_indexing", "assign")(self, key, value);
            },
            "key"_a.none(), "value"_a.none())
        .def("reshape", reshape, "shape"_a, "more"_a,
             "A view with another shape. One length may be -1.")
        .def(
            "view", [](const Buffer& self, nb::handle dtype) { return self.view(to_dtype(dtype)); },
            "dtype"_a, "A view of the same bytes as another type.")
        .def("__array__", as_array, "dtype"_a = nb::none(), "copy"_a = nb::none())
        .def("_repr_html_", [](nb::handle self) { return helper("_display", "buffer_html")(self); })
        .def("__repr__", [](nb::handle self) { return helper("_display", "buffer_text")(self); });

    using Allocate = Buffer (Device::*)(const Shape&, const DType&) const;
    const auto allocator = [&](const char* name, Allocate allocate, const char* doc) {
        device.def(
            name,
            [allocate](const Device& self, nb::handle shape, nb::handle dtype) {
                return (self.*allocate)(to_shape(shape), to_dtype(dtype));
            },
            "shape"_a.none(), "dtype"_a = nb::none(), doc);
    };
    allocator("empty", &Device::empty,
              "A buffer whose contents are undefined. The default dtype is float32.");
    allocator("zeros", &Device::zeros, "A buffer of zeros. The default dtype is float32.");
    allocator("shared", &Device::shared,
              "Zeroed memory that host and device both address. `np.asarray(buf)` is a live view,\n"
              "safe to touch while no queued work uses the buffer.");
    device.def(
        "array", array, "data"_a.none(), "dtype"_a = nb::none(),
        "A copy of anything that NumPy can read.\n\n"
        "Arrays keep their dtype; Python floats become float32 and ints int32. A structured\n"
        "`dtype` is filled by field name. A value that `dtype` cannot hold is an error.");
    device.def("wrap", wrap, "host_array"_a,
               "A shared buffer over your own memory, which it keeps alive.");
}

} // namespace kernlet::python
