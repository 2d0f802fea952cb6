#pragma once

#include "compiler/read/msl/kernels.hpp"
#include "compiler/read/msl/rewrite.hpp"
#include "core/sites.hpp"

namespace kernlet::compiler::msl {

/// Adds printing, and the checks of `sites`, to a kernel. It comes before the other passes. Returns
/// what the wrapper must run before it calls the kernel.
std::string rewrite_for_reports(Rewrite& rewrite, const Signature& signature, Sites& sites);

/// Puts the formats of printf and os_log into `sites`. See metal/printing.h.
void rewrite_printing(Rewrite& rewrite, Sites& sites);
/// Gives a site to each index, pointer, barrier and assertion. See metal/index_checks.h.
void rewrite_accesses(Rewrite& rewrite, Sites& sites);

/// What Tokens::print gave, with the lines of the user's own files, for a debugger.
std::string with_original_lines(std::string_view printed, const Sites& sites);

} // namespace kernlet::compiler::msl
