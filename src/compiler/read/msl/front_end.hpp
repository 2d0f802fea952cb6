#pragma once

#include "compiler/read/llvm/unit.hpp"
#include "compiler/read/msl/msl.hpp"
#include "compiler/spirv/spirv.hpp"
#include "compiler/stages.hpp"
#include "core/sites.hpp"

namespace kernlet::compiler::msl {

/// One kernel after clang has read it, which serves the launches of every form on every device.
class Front {
  public:
    /// Throws CompileError.
    Front(const Preprocessed& source, const KernelOptions& options, const Environment& environment,
          const Checks& checks);

    /// The form of the usual launch.
    Form usual_form(const Limits& limits) const;
    /// Throws CompileError.
    spirv::Shader import(Form form, const Environment& environment) const;
    /// The entry and the bindings as the source declares them.
    const Program& declared() const { return rewritten_.program; }
    const Preprocessed& source() const { return *rewritten_.source; }
    void note_text(Stages& stages) const;

  private:
    CompileError error_for(const llvm::Refusal& refusal) const;

    Rewritten rewritten_;
    Checks checks_;
    std::unique_ptr<const llvm::Unit> unit_;
};

} // namespace kernlet::compiler::msl
