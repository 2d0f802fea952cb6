#pragma once

#include "bindings.hpp"

namespace kernlet::python {

/// A number, bytes, a sequence, a mapping, a dataclass or NumPy data, for the binding of `kernel`.
Value to_value(nb::handle object, const Kernel& kernel, const Binding& binding);

} // namespace kernlet::python
