#pragma once

#include "compiler/read/msl/tokens.hpp"

namespace kernlet::compiler::msl {

/// The file name under which clang sees the user's code. Its lines are the preprocessed text's.
inline constexpr std::string_view user_file = "kernlet_user";

/// The first error in clang's log, in the user's terms. It is put at
/// `fallback` if the log names no line of the user's.
CompileError explain(const Preprocessed& source, std::string_view log,
                     std::span<const PrintedToken> printed, PrintedToken fallback);

} // namespace kernlet::compiler::msl
