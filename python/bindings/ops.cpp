#include "op_call.hpp"

#include <fmt/format.h>

namespace kernlet::python {

void bind_ops(nb::module_& module) {
    using Reduce = Buffer (*)(const Buffer&, const ops::ReduceOptions&);
    const auto reduction = [&](std::string_view name, Reduce operation, const char* doc) {
        OpCall::define(
            module, fmt::format("{}(x, axis=None, *, keepdims=False, out=None)", name), doc,
            [operation](const OpCall& call) {
                return operation(call.buffer(0), {call.axes(1), call.flag(2), call.out()});
            });
    };
    reduction("sum", ops::sum, "The sum, in the input's dtype. Integers wrap around.");
    reduction("min", ops::min, "The smallest element, or NaN if there is one.");
    reduction("max", ops::max, "The largest element, or NaN if there is one.");
    reduction("argmin", ops::argmin, "The uint32 position of the first smallest element, or NaN.");
    reduction("argmax", ops::argmax, "The uint32 position of the first largest element, or NaN.");

    using Flat = Buffer (*)(const Buffer&, const std::optional<Buffer>&);
    const auto flat = [&](std::string_view name, Flat operation, const char* doc) {
        OpCall::define(
            module, fmt::format("{}(x, *, out=None)", name), doc,
            [operation](const OpCall& call) { return operation(call.buffer(0), call.out()); });
    };
    flat("cumsum", ops::cumsum, "The running sums of the flattened input. Integers wrap around.");
    flat("sort", ops::sort, "The flattened input in ascending order, NaNs last. It is stable.");
    flat("argsort", ops::argsort,
         "The uint32 positions in the flattened input that sort it stably.");

    OpCall::define(module, "matmul(a, b, *, transpose_a=False, transpose_b=False, out=None)",
                   "The matrix product of two buffers of floats.\n\n"
                   "Vectors and stacks of matrices follow NumPy's rules.",
                   [](const OpCall& call) {
                       return ops::matmul(call.buffer(0), call.buffer(1),
                                          {call.flag(2), call.flag(3), call.out()});
                   });
    OpCall::define(
        module, "dot(a, b, *, out=None)",
        "The inner product of two vectors of floats, with shape ().",
        [](const OpCall& call) { return ops::dot(call.buffer(0), call.buffer(1), call.out()); });
}

} // namespace kernlet::python
