#pragma once

#include "compiler/flat/facts.hpp"
#include "core/program.hpp"

/// C++ for `cuda` and `cpu`, against the headers in metal_library/flat.
namespace kernlet::compiler::emit {

/// One translation unit that keeps metal_library/contract.h. `code` is optimized.
std::string write_kernel(flat::Code code, const Program& program, Sites& sites,
                         const Environment& environment);

/// The fastest way to run this code on the processor. It needs `hold_loop_values`.
flat::Lanes choose_lanes(const flat::Code& code, const flat::Facts& facts, const Extent& group_size,
                         const Environment& host);

} // namespace kernlet::compiler::emit
