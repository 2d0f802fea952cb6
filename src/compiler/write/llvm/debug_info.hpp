#pragma once

#include "compiler/flat/code.hpp"
#include "core/sites.hpp"

#include <map>

namespace kernlet::compiler::write::llvm {

/// Bytes as a string of LLVM's, in its quotes.
std::string string_of(std::string_view bytes);

/// The numbered nodes at the end of a module. Each is there once.
class Metadata {
  public:
    /// "!7". A node that is `distinct` names itself as "!self".
    std::string add(const std::string& node);
    std::string text() const { return text_; }

  private:
    std::map<std::string, std::size_t> numbers_;
    std::string text_;
    std::size_t count_ = 0;
};

/// Shows a debugger the shader's own lines, and its functions as ones that were inlined.
class DebugInfo {
  public:
    DebugInfo(const flat::Code& code, const Sites& sites, Metadata& metadata);

    /// Starts the kernel or a part of it, which has no lines of its own. Gives its node.
    std::string enter(const std::string& name);
    /// Of a line within a call. Functions that passes have added count as their callers.
    std::string location(std::uint32_t call, std::uint32_t line);
    /// The named nodes that make a module's locations count.
    std::string roots();

  private:
    std::string function(const std::string& name, const std::string& file);

    const flat::Code& code_;
    const Sites& sites_;
    Metadata& metadata_;
    std::map<std::pair<std::string, std::string>, std::string> functions_;
    std::map<std::pair<std::uint32_t, std::uint32_t>, std::string> locations_;
    std::string unit_, subprogram_;
};

} // namespace kernlet::compiler::write::llvm
