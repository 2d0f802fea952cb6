#pragma once

#include "bindings.hpp"

namespace kernlet::python {

/// A number, bytes, a sequence, a mapping, a dataclass, NumPy data or a buffer, for the binding of
/// `kernel`.
Value to_value(nb::handle object, const Kernel& kernel, const Binding& binding);
/// The same for another use. In an error, ", but" follows `wanted`.
Value to_value(nb::handle object, std::string_view wanted);

} // namespace kernlet::python
