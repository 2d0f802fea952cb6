#include "tensor_arguments.hpp"

#include "numpy.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace kernlet::python {

bool TensorArguments::takes(nb::handle object, const Binding& binding) {
    static const nb::handle dlpack = PyUnicode_InternFromString("__dlpack__");
    static const nb::handle cuda_array = PyUnicode_InternFromString("__cuda_array_interface__");
    return (binding.kind == "storage" || binding.kind == "uniform" ||
            binding.kind == "texel_buffer") &&
           !binding.is_pointer &&
           (PyTorch::for_tensor(object) ||
            (!PyLong_Check(object.ptr()) && !is_numpy_float(object) && !is_numpy_integer(object) &&
             (nb::hasattr(object, dlpack) || nb::hasattr(object, cuda_array))));
}

void TensorArguments::add(nb::handle tensor, const Binding& binding, Argument& argument) {
    if (arrays_.empty() && importer_.device().recording()) {
        throw ArgumentError(
            fmt::format("{}: '{}' is {}, but a graph's replays cannot follow another library's "
                        "work.\nCall from_dlpack() before recording, and pass the buffer.",
                        kernel_.label(), binding.name, describe(tensor)));
    }
    if (read_directly(tensor, binding)) {
        argument = arrays_.back();
    } else if (is_operator_) {
        needs_dispatcher_ = true;
    } else {
        borrow(tensor, binding);
        argument = arrays_.back();
    }
}

bool TensorArguments::read_directly(nb::handle tensor, const Binding& binding) {
    const PyTorch* const pytorch = PyTorch::for_tensor(tensor);
    if (!pytorch) {
        return false;
    }
    // An operator has asked about tracers itself.
    if (!pytorch_ &&
        (!pytorch->has_no_tangents() || (!is_operator_ && pytorch->may_be_tracing(tensor)))) {
        return false;
    }
    const bool written = binding.writable && binding.used;
    const std::optional<DLTensor> view =
        pytorch->read(tensor, importer_.place(), is_operator_ || !written);
    if (!view) {
        return false;
    }
    // On a GPU, PyTorch reuses freed memory in the order of the stream that gets the launch.
    const bool on_host = importer_.place().device_type == kDLCPU;
    try {
        arrays_.push_back(on_host
                              ? dlpack::array_over(importer_.device(), *view, keep_alive(tensor))
                              : importer_.view(*view));
    } catch (const ArgumentError&) {
        return false;
    }
    if (written) {
        written_.push_back(tensor);
    }
    if (!std::exchange(pytorch_, pytorch)) {
        order_against(pytorch->current_stream(importer_.place()), true, binding);
        host_waits_ |= on_host;
    }
    return true;
}

void TensorArguments::borrow(nb::handle tensor, const Binding& binding) {
    const nb::object loan = helper("_dlpack", "borrow")(to_python(importer_.device()), tensor,
                                                        binding.writable && binding.used,
                                                        kernel_.label(), binding.name);
    arrays_.push_back(nb::cast<const Strided&>(loan[0]));
    order_against(nb::cast<std::uintptr_t>(loan[1]), nb::cast<bool>(loan[2]), binding);
    host_waits_ |= nb::cast<bool>(loan[3]);
}

void TensorArguments::order_against(std::uintptr_t stream, bool is_own, const Binding& binding) {
    if (is_own && (stream_ == 0 || stream_ == stream)) {
        stream_ = stream;
    } else if (stream != 0) {
        other_streams_.emplace_back(stream, &binding);
    }
}

void TensorArguments::refuse_capture_with(const Binding& binding, std::string_view what) const {
    if (stream_ != 0 && importer_.device().is_capturing(stream_)) {
        throw ArgumentError(
            fmt::format("{}: '{}' is {}, but the launch's stream is capturing a CUDA graph, whose "
                        "replays could not follow it.\nPass a tensor of the library that captures.",
                        kernel_.label(), binding.name, what));
    }
}

Future TensorArguments::launch(const Grid& grid, std::span<const Argument> arguments) const {
    for (const auto& [stream, binding] : other_streams_) {
        refuse_capture_with(*binding, "on another stream");
        importer_.device().follow_stream(stream);
    }
    Future future = kernel_.launch(grid, arguments, stream_);
    if (!written_.empty()) {
        pytorch_->note_writes(written_);
    }
    for (const auto& [stream, binding] : other_streams_) {
        importer_.device().lead_stream(stream);
    }
    // An operator returns no future, so nothing else would deliver a kernel's lines and faults.
    if (host_waits_ || (is_operator_ && kernel_.may_report())) {
        future.wait();
    }
    return future;
}

} // namespace kernlet::python
