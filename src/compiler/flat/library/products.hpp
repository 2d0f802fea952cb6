#pragma once

#include "compiler/flat/library/library.hpp"

/// Cooperative matrices where no instruction does the work. flatten/matrices.cpp says which lane
/// holds what.
namespace kernlet::compiler::flat {

/// For `matrix_product`.
Terms multiply_rows(Library& library, const Terms& operands);

/// For a product or a load of tiles on cuda. Nothing if this compute capability has it.
std::optional<Terms> without_tensor_cores(Builder& code, const Node& node, const Terms& operands,
                                          std::uint32_t capability);

} // namespace kernlet::compiler::flat
