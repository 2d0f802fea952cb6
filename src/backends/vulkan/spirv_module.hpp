#pragma once

#include <spirv/unified1/spirv.hpp>

#include <cstdint>
#include <map>
#include <optional>
#include <string_view>
#include <vector>

namespace kernlet::backend::vulkan {

using Words = std::vector<std::uint32_t>;
using Id = std::uint32_t;

struct Instruction {
    spv::Op op;
    /// All the words after the first, the result's type and id included.
    Words operands;
};

/// A valid SPIR-V module with one entry point, taken apart for editing.
class SpirvModule {
  public:
    /// Forgets every entry point but the compute entry called `entry`.
    SpirvModule(std::string_view code, std::string_view entry);
    Words assemble() const;

    Id new_id() { return header_[3]++; }
    /// The type with these operands, declared now if it is new.
    Id type(spv::Op op, const Words& operands);
    Id pointer_type(spv::StorageClass storage, Id pointee);
    Id uint_type() { return type(spv::OpTypeInt, {32, 0}); }
    Id constant(std::uint32_t value);
    /// Declares a global variable that the entry point uses.
    Id add_variable(spv::StorageClass storage, Id pointee);

    /// The declaration of a pointer, struct or array type.
    const Instruction& type_declaration(Id id) const;
    /// The type of what a global variable holds.
    Id pointee_of(Id variable) const;
    /// The first operand of a decoration, on an id or on a member of a struct.
    std::optional<std::uint32_t> decoration(Id target, spv::Decoration kind) const;
    std::optional<std::uint32_t> decoration(Id target, std::uint32_t member,
                                            spv::Decoration kind) const;

    /// Puts a global variable into another storage class, without its decorations.
    void move_variable(Id variable, spv::StorageClass storage);

    Id entry_function() const { return entry_point_.operands[1]; }
    void set_entry_function(Id function);

    std::vector<Instruction> decorations;
    /// Types, constants and global variables.
    std::vector<Instruction> globals;
    std::vector<Instruction> functions;

  private:
    void place(Instruction instruction, std::string_view entry);
    bool lists_in_interface(spv::StorageClass storage) const;

    Words header_;
    /// From the capabilities to the memory model.
    std::vector<Instruction> preamble_;
    Instruction entry_point_{};
    Words interface_;
    std::vector<Instruction> execution_modes_;
    std::vector<Instruction> debug_names_;
    std::map<std::pair<spv::Op, Words>, Id> declared_;
};

} // namespace kernlet::backend::vulkan
