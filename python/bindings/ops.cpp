#include "bindings.hpp"

namespace kernlet::python {
namespace {

const Buffer& to_buffer(const char* operation, nb::handle object) {
    if (!nb::isinstance<Buffer>(object)) {
        throw ArgumentError(concat(operation, " takes buffers, but it was given ", describe(object),
                                   ".\nMake one with dev.array(data) or dev.from_dlpack(tensor)."));
    }
    return nb::cast<const Buffer&>(object);
}

} // namespace

void bind_ops(nb::module_& module) {
    const auto unary = [&](const char* name, Buffer (*operation)(const Buffer&), const char* doc) {
        module.def(
            name, [=](nb::handle x) { return operation(to_buffer(name, x)); }, "x"_a.none(), doc);
    };
    unary("sum", ops::sum, "The sum of all elements, with shape (). Integers wrap around.");
    unary("min", ops::min, "The smallest element, with shape (), or NaN if there is one.");
    unary("max", ops::max, "The largest element, with shape (), or NaN if there is one.");
    unary("cumsum", ops::cumsum, "The running sums of the flattened input. Integers wrap around.");
    unary("sort", ops::sort, "The flattened input in ascending order, NaNs last. It is stable.");
    unary("argsort", ops::argsort,
          "The uint32 positions in the flattened input that sort it stably.");
    module.def(
        "matmul",
        [](nb::handle a, nb::handle b) {
            return ops::matmul(to_buffer("matmul", a), to_buffer("matmul", b));
        },
        "a"_a.none(), "b"_a.none(),
        "The matrix product of float32 or float16 buffers, summed in float32.\n\n"
        "Vectors and stacks of matrices follow NumPy's rules.");
}

} // namespace kernlet::python
