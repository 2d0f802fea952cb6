#pragma once

#include "compiler/read/msl/rewrite.hpp"

namespace kernlet::compiler::msl {

/// The names that go with the sizes and offsets in a layout table.
struct RecordNames {
    std::string name;
    std::vector<std::string> fields;
};

/// Gives each struct a method that writes its layout (see library/layout.h). A table refers to the
/// structs by their positions in the result.
std::vector<RecordNames> describe_records(Rewrite& rewrite);

/// Completes `bindings` from the table that the compiler worked out.
void read_layouts(const std::vector<RecordNames>& records, std::vector<Binding>& bindings,
                  std::span<const std::uint64_t> table);

} // namespace kernlet::compiler::msl
