#pragma once

#include "compiler/interface.hpp"

#include <nlohmann/json_fwd.hpp>

/// Reads what crate/src/reflect.rs says about a shader.
namespace kernlet::compiler::wgsl {

std::vector<std::string> entries_in(const nlohmann::json& declared);
std::vector<DeclaredConstant> constants_in(const nlohmann::json& declared);
/// In positional order. `file` names the source in errors.
std::vector<Binding> bindings_in(const nlohmann::json& declared, const std::string& entry,
                                 std::string_view file);

} // namespace kernlet::compiler::wgsl
