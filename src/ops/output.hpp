#pragma once

#include <kernlet/device.hpp>

#include <initializer_list>
#include <optional>
#include <string_view>

namespace kernlet::ops {

/// Where an operation puts its result.
class Output {
  public:
    /// Throws unless `out`, if given, has this shape and dtype, and is on the inputs' device.
    Output(std::string_view operation, const std::optional<Buffer>& out, const Shape& shape,
           const DType& dtype, std::initializer_list<const Buffer*> inputs);

    /// What the kernels write: `out` itself, unless there is none or it overlaps an input.
    const Buffer& buffer() const { return buffer_; }
    /// Copies the result to `out` if it is not there yet, and returns what the caller gets.
    Buffer finish() const;

  private:
    /// Set if `buffer_` stands in for it.
    std::optional<Buffer> overlapped_;
    Buffer buffer_;
};

} // namespace kernlet::ops
