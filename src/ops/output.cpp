#include "ops/output.hpp"

#include <kernlet/error.hpp>

#include <fmt/format.h>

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
        throw ArgumentError(
            fmt::format("{}: 'out' is on {} and the input on {}.\nCreate both on one device.",
                        operation, out->device().id(), device.id()));
    }
    if (out->shape() != shape || out->dtype() != dtype) {
        throw ArgumentError(fmt::format("{}: the result is {} of shape {}, but 'out' is {} of "
                                        "shape {}.\nCreate it with the result's shape and dtype.",
                                        operation, dtype.str(), shape.str(), out->dtype().str(),
                                        out->shape().str()));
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
