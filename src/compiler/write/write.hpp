#pragma once

#include "compiler/flat/code.hpp"
#include "core/program.hpp"
#include "core/sites.hpp"

/// From lowered flat code to text. An emitter decides nothing: it has a line or a few for each
/// operation.
namespace kernlet::compiler::write {

struct Written {
    std::string text;
    /// As in Program.
    std::uint64_t group_memory = 0;
};

/// The kernel `kernlet_main`, whose one parameter is the launch.
Written write_ptx(const flat::Code& code, const Program& program, std::uint32_t capability);

/// The function `kernlet_row`, as backends/cpu/row.hpp declares it. Code that keeps its calls gets
/// a debugger's tables.
Written write_llvm(const flat::Code& code, const Sites& sites, const Environment& host);

} // namespace kernlet::compiler::write
