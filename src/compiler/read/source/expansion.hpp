#pragma once

#include "compiler/read/source/preprocess.hpp"

namespace kernlet::compiler {

/// Whether `#include <name>` means a part of Metal's library, which is always there.
bool is_metal_header(std::string_view name);

/// Fills `result.text` and `result.origins` from `result.files[0]`, following its directives.
void expand_directives(Preprocessed& result, const Source& source, Language language,
                       const KernelOptions& options);

} // namespace kernlet::compiler
