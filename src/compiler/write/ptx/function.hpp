#pragma once

#include "compiler/flat/code.hpp"
#include "compiler/write/text.hpp"

#include <array>
#include <map>

namespace kernlet::compiler::write::ptx {

using namespace flat;
using flat::Type;

/// Writes the body of a kernel or a function. Every value has a register of its own.
class Function {
  public:
    /// `dynamic` has the offset of each region that lies in the launch's group memory.
    Function(const Code& code, const std::vector<std::optional<std::uint64_t>>& dynamic);

    /// The declarations and instructions, in their braces.
    std::string write();

    /// "u32", "f64" or "pred".
    static std::string_view suffix(Type type);
    /// The parameters by which a part learns where its regions start, each after a comma.
    static std::string region_parameters(const Code& part);
    static std::string table_name(const Code& code, std::uint32_t region);

  private:
    template <class... Parts> void line(fmt::format_string<Parts...> format, Parts&&... parts) {
        text_ += "    ";
        append(text_, format, std::forward<Parts>(parts)...);
        text_ += ";\n";
    }

    // function.cpp
    std::string new_register(Type type);
    /// The register of a value's result, or a literal.
    std::string name(Value value, std::uint32_t result = 0) const;
    /// The same, where no literal may stand.
    std::string held(Value value);
    void write_ambient(Value value);
    void write_moves(const Edge& edge);
    void write_branch(BlockId id);
    void write_call(Value value);
    /// What stands before a guarded instruction. The node's results are zeros unless it runs.
    std::string guard(Value value);

    // arithmetic.cpp
    void write_pure(Value value);
    void write_conversion(Value value);
    void write_among_lanes(Value value);

    // background.cpp
    /// Gives sums that go round a loop one register each. Otherwise the driver moves them twice.
    void keep_sums_in_place();
    void write_in_background(Value value);

    // memory.cpp
    std::string_view space_of(const Region& region) const;
    void declare_region(std::uint32_t region);
    std::string address(const Node& node);
    void write_access(Value value);

    const Code& code_;
    const std::vector<std::optional<std::uint64_t>>& dynamic_;
    std::string text_;
    /// How many there are of the predicates, and of the registers of 32 and of 64 bits.
    std::array<std::uint32_t, 3> counts_{};
    /// For each value, the number of its first register.
    std::vector<std::uint32_t> numbers_;
    /// By the node whose results they take.
    std::map<Value, std::vector<Value>> extracts_;
    /// For each region, the register with its address.
    std::vector<std::string> starts_;
};

} // namespace kernlet::compiler::write::ptx
