#pragma once

#include <map>
#include <string>
#include <string_view>

namespace kernlet::compiler::glsl {

/// What GLSL defines for a shader with this text: its version, its profile, and each extension that
/// glslang knows.
std::map<std::string, std::string> predefined_macros(std::string_view text);

} // namespace kernlet::compiler::glsl
