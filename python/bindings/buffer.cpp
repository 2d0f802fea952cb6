#include "numpy.hpp"

namespace kernlet::python {
namespace {

Buffer array(const Device& device, nb::handle data, nb::handle dtype) {
    if (Buffer* source = nullptr; nb::try_cast(data, source) && source &&
                                  source->device() == device && !device.recording() &&
                                  (dtype.is_none() || to_dtype(dtype) == source->dtype())) {
        Buffer copy = device.empty(source->shape(), source->dtype());
        copy.write(*source);
        return copy;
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

void write(const Buffer& self, nb::handle data) {
    if (nb::isinstance<Buffer>(data)) {
        self.write(nb::cast<const Buffer&>(data));
    } else {
        self.write_bytes(HostArray::convert(data, to_python(self.dtype())).bytes);
    }
}

Buffer slice(const Buffer& self, nb::handle key) {
    if (nb::isinstance<nb::slice>(key)) {
        const auto [start, stop, step, length] = nb::borrow<nb::slice>(key).compute(self.size());
        if (step == 1) {
            return self.slice(start, start + length);
        }
    }
    throw ArgumentError(
        concat("A buffer takes one slice with no step, such as buf[2:5], but the index is ",
               nb::repr(key).c_str(), ".\nUse buf.numpy() to index it freely."));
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
    nb::class_<Buffer>(module, "Buffer", nb::is_weak_referenceable(),
                       "A C-contiguous array on a device.")
        .def_prop_ro("shape", [](const Buffer& self) { return to_python(self.shape()); })
        .def_prop_ro("dtype", [](const Buffer& self) { return to_python(self.dtype()); })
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
        .def("write", write, "data"_a.none(),
             "Overwrite it in queue order, with host data or another buffer of the same size.")
        .def("__getitem__", slice, "key"_a.none(), "A view of some rows.")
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
