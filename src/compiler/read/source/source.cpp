#include "compiler/read/source/source_text.hpp"

#include <kernlet/source.hpp>

namespace kernlet {

Source::Source(const std::filesystem::path& file)
    : code(compiler::read_shader_file(file)), path(file) {}

Source::Source(std::span<const std::byte> spirv)
    : code(reinterpret_cast<const char*>(spirv.data()), spirv.size()), binary(true) {}

} // namespace kernlet
