#include "tensor_arguments.hpp"

#include "numpy.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace kernlet::python {

bool TensorArguments::takes(nb::handle object, const Binding& binding) {
    static const nb::handle dlpack = PyUnicode_InternFromString("__dlpack__");
    static const nb::handle cuda_array = PyUnicode_InternFromString("__cuda_array_interface__");
    return !PyLong_Check(object.ptr()) && !is_numpy_float(object) && !is_numpy_integer(object) &&
           (binding.kind == "storage" || binding.kind == "uniform") &&
           (nb::hasattr(object, dlpack) || nb::hasattr(object, cuda_array));
}

const Buffer* TensorArguments::add(nb::handle tensor, const Binding& binding) {
    // Not an initializer: an import gives up the GIL, and a second thread would wait holding it.
    static nb::handle function;
    if (!function) {
        function = helper("_dlpack", "borrow").function.release();
    }
    const Helper borrow{nb::borrow(function)};
    const Device device = kernel_.device();
    if (device.recording()) {
        throw ArgumentError(
            fmt::format("{}: '{}' is {}, but a graph's replays cannot follow another library's "
                        "work.\nCall from_dlpack() before recording, and pass the buffer.",
                        kernel_.label(), binding.name, describe(tensor)));
    }
    const nb::object loan = borrow(to_python(device), tensor, binding.writable && binding.used,
                                   kernel_.label(), binding.name);
    const auto stream = nb::cast<std::uintptr_t>(loan[1]);
    if (stream != 0 && std::ranges::find(streams_, stream) == streams_.end()) {
        streams_.push_back(stream);
    }
    host_waits_ |= nb::cast<bool>(loan[2]);
    return nb::cast<const Buffer*>(buffers_.emplace_back(loan[0]));
}

void TensorArguments::before_launch() const {
    for (const std::uintptr_t stream : streams_) {
        kernel_.device().follow_stream(stream);
    }
}

void TensorArguments::after_launch(const Future& launch) const {
    for (const std::uintptr_t stream : streams_) {
        kernel_.device().lead_stream(stream);
    }
    if (host_waits_) {
        launch.wait();
    }
}

} // namespace kernlet::python
