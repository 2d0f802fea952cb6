#pragma once

#include <kernlet/error.hpp>

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <span>
#include <spirv/unified1/spirv.hpp>
#include <string>
#include <tuple>
#include <unordered_map>
#include <vector>

namespace kernlet::shader::spirv {

using Words = std::vector<std::uint32_t>;
using Id = std::uint32_t;

struct Instruction {
    spv::Op op = spv::OpNop;
    Id type = 0;
    Id result = 0;
    /// The words after the type and the result.
    Words operands;
    /// Those among them that are ids.
    std::vector<Id> ids;

    /// The string that starts at this operand, with anything but ASCII replaced.
    std::string text(std::size_t operand) const;
};

/// A valid module, indexed for look-up.
class Module {
  public:
    /// Stands for the object itself where a member could be named.
    static constexpr std::uint32_t whole = ~0U;

    Module(std::span<const std::uint32_t> words, std::string file);

    const std::vector<Instruction>& instructions() const { return instructions_; }
    const Instruction& definition(Id id) const { return instructions_[definitions_.at(id)]; }
    /// Empty if it has none.
    std::string name(Id id, std::uint32_t member = whole) const;
    /// The decoration's first operand, or 0 for one without.
    std::optional<std::uint32_t> decoration(Id id, spv::Decoration kind,
                                            std::uint32_t member = whole) const;
    /// The value of an integer constant.
    std::uint64_t integer(Id id) const;

    /// Each compute entry point's name and function.
    std::vector<std::pair<std::string, Id>> entries() const;
    /// Every id that a function or those that it calls mention.
    std::set<Id> reached_from(Id function) const;

    const std::string& file() const { return file_; }
    CompileError error(const std::string& message) const {
        return CompileError(file_ + ": " + message);
    }

  private:
    void index(const Instruction& instruction);

    std::string file_;
    std::vector<Instruction> instructions_;
    std::unordered_map<Id, std::size_t> definitions_;
    std::map<std::pair<Id, std::uint32_t>, std::string> names_;
    std::map<std::tuple<Id, std::uint32_t, std::uint32_t>, std::uint32_t> decorations_;
};

} // namespace kernlet::shader::spirv
