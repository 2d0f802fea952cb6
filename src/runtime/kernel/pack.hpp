#pragma once

#include "core/numbers.hpp"
#include "core/reflection.hpp"

#include <kernlet/value.hpp>

#include <span>

namespace kernlet::runtime {

class KernelState;
class Work;

/// The bytes of `value` as the shader lays out the binding at `position`, in memory of `work`,
/// which also gets the buffers that they point at. A value that does not fit is an ArgumentError
/// that names the path from the binding to the fault.
std::span<const std::byte> pack(const KernelState& kernel, std::size_t position, const Value& value,
                                Work& work);

/// Whether it is a pointer, or one of the integers that shaders keep an address in.
bool holds_address(const compiler::Type& type);

using kernlet::describe;

} // namespace kernlet::runtime
