#pragma once

#include <kernlet/kernlet.hpp>

#include <nanobind/nanobind.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>

#include <exception>
#include <fmt/format.h>

#include <functional>
#include <memory>
#include <thread>
#include <utility>

namespace kernlet::python {

namespace nb = nanobind;
using namespace nb::literals;

void bind_errors();
void install_wait_hooks();
void bind_future(nb::module_& module);
nb::class_<Device> bind_device(nb::module_& module);
void bind_buffer(nb::module_& module, nb::class_<Device>& device);
void bind_texture(nb::module_& module, nb::class_<Device>& device);
void bind_kernel(nb::module_& module, nb::class_<Device>& device);
void bind_graph(nb::module_& module, nb::class_<Device>& device);
void bind_timing(nb::module_& module, nb::class_<Device>& device);
void bind_ops(nb::module_& module);
void bind_interop(nb::module_& module, nb::class_<Device>& device);

/// The one Python object for this device.
nb::object to_python(const Device& device);
nb::object to_python(Future&& future);
nb::object to_python(const Readback& readback);

/// Gives up the GIL, if this thread holds it, and says whether `take_gil` must follow.
bool release_gil();
void take_gil();

/// Makes a call that may wait for the GIL. Before 3.14, Python ends a daemon thread that does so at
/// exit by unwinding it, and our destructors would then run without the GIL. So, like 3.14, this
/// parks the thread instead.
template <class Call> auto or_park(const Call& call) {
    try {
        return call();
    } catch (...) {
        // What unwinds a thread is no C++ exception.
        if (std::current_exception()) {
            throw;
        }
        for (;;) {
            std::this_thread::sleep_for(std::chrono::hours(1));
        }
    }
}

/// A function that may give up the GIL, as all Python code may.
struct Helper {
    template <class... Arguments> nb::object operator()(Arguments&&... arguments) const {
        return or_park([&] { return function(std::forward<Arguments>(arguments)...); });
    }

    nb::object function;
};

/// A function that is written in Python, from `kernlet.<module>`.
Helper helper(const char* module, const char* name);

/// Owns the new reference that a function of Python's gave, or throws its error.
template <class T> nb::object checked(T* result) {
    if (!result) {
        throw nb::python_error();
    }
    return nb::steal(reinterpret_cast<PyObject*>(result));
}

/// Keeps a Python object alive from C++. The result may be dropped without the GIL.
std::shared_ptr<void> keep_alive(nb::handle object);

/// The same for a function, which may also be called without the GIL.
std::function<void()> callable_without_gil(nb::handle function);

/// Such as "a str", for errors.
inline std::string describe(nb::handle object) {
    return fmt::format("a {}", Py_TYPE(object.ptr())->tp_name);
}

/// An int, or anything with __index__. `what` names it in an error.
std::int64_t to_integer(nb::handle object, std::string_view what);
/// The same, for a number that is not negative.
std::uint32_t to_count(nb::handle object, std::string_view what);

/// Sets Python's error from the C++ exception being handled, and returns null.
PyObject* raise_current() noexcept;

} // namespace kernlet::python
