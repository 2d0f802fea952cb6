#pragma once

#include "compiler/spirv/module.hpp"

/// Valid SPIR-V that MoltenVK's translator, SPIRV-Cross, turns into MSL that does not compile.
namespace kernlet::backend::vulkan::moltenvk {

/// What `translatable_words` calls the entry point.
inline constexpr const char* entry_name = "main";

/// The module's words, without such code. They have no names, which may be Metal's own.
compiler::spirv::Words translatable_words(compiler::spirv::Module& module);

} // namespace kernlet::backend::vulkan::moltenvk
