#pragma once

#include "compiler/flat/code.hpp"

#include <filesystem>
#include <functional>

namespace kernlet::compiler {

/// Follows one kernel through the compiler. With KERNLET_DUMP it writes the code after each stage,
/// into a new folder inside that one.
class Stages {
  public:
    /// `file` is for errors. The default follows no kernel of a user's, and so only validates.
    Stages() = default;
    Stages(std::string file, std::string_view entry);

    /// `name` ends in the suffix of what `text` gives.
    void note(std::string_view name, const std::function<std::string()>& text);
    /// Throws CompileError if the pass has left code that breaks a rule.
    void note(std::string_view pass, const flat::Code& code);

    /// Runs a pass, and notes what it leaves.
    template <class Pass, class... Options>
    void run(std::string_view name, Pass pass, flat::Code& code, Options&&... options) {
        pass(code, std::forward<Options>(options)...);
        note(name, code);
    }

  private:
    std::string file_;
    std::filesystem::path folder_;
    int count_ = 0;
};

} // namespace kernlet::compiler
