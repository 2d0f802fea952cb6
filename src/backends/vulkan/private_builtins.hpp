#pragma once

#include "compiler/spirv/builder.hpp"

#include <initializer_list>

namespace kernlet::backend::vulkan {

/// Turns a module's variables for some built-in vectors into private ones, which a prologue sets.
/// `Builder::load_builtin` then gives the driver's values.
class PrivateBuiltins {
  public:
    PrivateBuiltins(compiler::spirv::Module& module, std::initializer_list<spv::BuiltIn> builtins);

    void store(compiler::spirv::Builder& code, spv::BuiltIn which,
               compiler::spirv::Id vector) const;

  private:
    std::map<compiler::spirv::Id, spv::BuiltIn> variables_;
};

} // namespace kernlet::backend::vulkan
