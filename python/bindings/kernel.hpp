#pragma once

#include "bindings.hpp"

#include <vector>

namespace kernlet::python {

/// `kernel(...)`, in CPython's vectorcall convention: no tuple or dict is built for a launch.
PyObject* call_kernel(PyObject* self, PyObject* const* arguments, std::size_t count,
                      PyObject* keywords) noexcept;

struct PyKernel {
    explicit PyKernel(Kernel compiled);

    /// First, so that its place in the Python object is that of the struct.
    vectorcallfunc call = call_kernel;
    Kernel kernel;
    /// "threads", "groups", "group_size" and then the bindings' names. They are interned, as
    /// keywords in source code are, so a launch compares addresses.
    std::vector<nb::object> keywords;
};

} // namespace kernlet::python
