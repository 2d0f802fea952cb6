#include "bindings.hpp"

#include <cstring>

namespace kernlet::python {
namespace {

nb::object text_of(const std::exception& error) {
    const char* text = error.what();
    return nb::steal(
        PyUnicode_DecodeUTF8(text, static_cast<Py_ssize_t>(std::strlen(text)), "replace"));
}

std::optional<unsigned> line_of(const auto& error) {
    return error.line() > 0 ? std::optional(error.line()) : std::nullopt;
}

template <class... Extra> void set_error(const char* name, const Error& error, Extra... extra) {
    try {
        const Helper type = helper("_errors", name);
        PyErr_SetObject(type.function.ptr(), type(text_of(error), extra...).ptr());
    } catch (nb::python_error& failure) {
        failure.restore();
    }
}

/// Rethrows what is not kernlet's.
void translate(const std::exception_ptr& thrown, void* = nullptr) {
    try {
        std::rethrow_exception(thrown);
    } catch (const CompileError& error) {
        set_error("CompileError", error, line_of(error));
    } catch (const ArgumentError& error) {
        set_error("ArgumentError", error);
    } catch (const KernelError& error) {
        const auto [x, y, z] = error.thread();
        set_error("KernelError", error, error.kind(), line_of(error), nb::make_tuple(x, y, z));
    } catch (const OutOfMemoryError& error) {
        set_error("OutOfMemoryError", error);
    } catch (const DeviceError& error) {
        set_error("DeviceError", error);
    } catch (const TimeoutError& error) {
        PyErr_SetObject(PyExc_TimeoutError, text_of(error).ptr());
    } catch (const Error& error) {
        set_error("Error", error);
    }
}

} // namespace

void bind_errors() { nb::register_exception_translator(translate); }

PyObject* raise_current() noexcept {
    try {
        translate(std::current_exception());
    } catch (nb::python_error& error) {
        error.restore();
    } catch (const std::bad_alloc&) {
        PyErr_NoMemory();
    } catch (const std::exception& error) {
        PyErr_SetObject(PyExc_RuntimeError, text_of(error).ptr());
    }
    return nullptr;
}

} // namespace kernlet::python
