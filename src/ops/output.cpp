#include "ops/output.hpp"

#include "core/text.hpp"

#include <kernlet/error.hpp>

#include <algorithm>

namespace kernlet::ops {

Output::Output(std::string_view operation, const std::optional<Buffer>& out, const Shape& shape,
               const DType& dtype, std::initializer_list<const Buffer*> inputs)
    : buffer_(out ? *out : (*inputs.begin())->device().empty(shape, dtype)) {
    if (!out) {
        return;
    }
    const Device device = (*inputs.begin())->device();
    if (out->device() != device) {
        throw ArgumentError(concat(operation, ": 'out' is on ", out->device().id(),
                                   " and the input on ", device.id(),
                                   ".\nCreate both on one device."));
    }
    if (out->shape() != shape || out->dtype() != dtype) {
        throw ArgumentError(concat(operation, ": the result is ", dtype.str(), " of shape ",
                                   shape.str(), ", but 'out' is ", out->dtype().str(), " of shape ",
                                   out->shape().str(),
                                   ".\nCreate it with the result's shape and dtype."));
    }
    if (std::ranges::any_of(inputs, [&](const Buffer* input) { return input->overlaps(*out); })) {
        overlapped_ = out;
        buffer_ = device.empty(shape, dtype);
    }
}

Buffer Output::finish() const {
    if (overlapped_) {
        overlapped_->write(buffer_);
    }
    return overlapped_.value_or(buffer_);
}

} // namespace kernlet::ops
