#pragma once

#include "core/numbers.hpp"
#include "runtime/kernel/layout.hpp"

#include <kernlet/value.hpp>

#include <memory_resource>
#include <span>
#include <string_view>

namespace kernlet::runtime {

/// The bytes of `value` as the shader lays them out, in memory from `arena`. A value that does not
/// fit is an ArgumentError that names `kernel` and the path from `binding` to the fault.
std::span<const std::byte> pack(const Layout& layout, const Value& value, std::string_view kernel,
                                std::string_view binding, std::pmr::memory_resource& arena);

using kernlet::describe;

} // namespace kernlet::runtime
