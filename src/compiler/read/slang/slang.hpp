#pragma once

#include "compiler/read/source/preprocess.hpp"
#include "compiler/spirv/spirv.hpp"

/// Slang and HLSL.
namespace kernlet::compiler::slang {

inline bool reads(Language language) {
    return language == Language::slang || language == Language::hlsl;
}

std::vector<std::string> entries(const Source& source, Language language,
                                 const KernelOptions& options);

/// Slang has its own preprocessor. So `text` gets the files that it has read, one after another,
/// and the module's lines count through them. Throws CompileError.
spirv::Shader read(const Source& source, Language language, const KernelOptions& options,
                   const Environment& environment, Preprocessed& text);

/// Gives the variables and types that Slang makes up the names that the user knows.
void restore_names(spirv::Module& module);

/// Slang gathers loose uniforms in blocks. This makes a binding of each: see Binding::within.
void take_blocks_apart(std::vector<Binding>& bindings);

} // namespace kernlet::compiler::slang
