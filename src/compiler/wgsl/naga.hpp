#pragma once

#include "compiler/interface.hpp"
#include "compiler/source/preprocess.hpp"

#include <memory>
#include <nlohmann/json_fwd.hpp>

namespace kernlet::shader {

/// A shader that naga has read and checked. Every method throws CompileError.
class NagaShader {
  public:
    struct Output {
        Extent group_size{};
        std::uint64_t group_memory = 0;
        /// SPIR-V, or for the other targets MSL. Empty if the group's memory is over the limit.
        std::string code;
        /// Whether one call of the entry point does the work of all the threads in a group.
        bool whole_group = false;
    };

    /// For SPIR-V, `source.text` is the module and has no origins. `source` must outlive this.
    NagaShader(const Preprocessed& source, Language language);
    ~NagaShader();

    std::vector<std::string> entries() const;
    std::vector<DeclaredConstant> constants() const;
    std::vector<Binding> bindings(const std::string& entry) const;

    /// Writes `program.entry` for `program.bindings`. It can be called once.
    Output emit(const Program& program, const std::vector<SetConstant>& constants,
                const Environment& environment);

  private:
    struct Session;
    nlohmann::json checked(std::string_view reply) const;

    const Preprocessed& source_;
    Language language_;
    std::unique_ptr<Session> session_;
};

} // namespace kernlet::shader
