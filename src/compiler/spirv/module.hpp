#pragma once

#include "compiler/spirv/tile_layout.hpp"

#include <kernlet/error.hpp>

#include <cstdint>
#include <deque>
#include <map>
#include <optional>
#include <set>
#include <span>
#include <spirv/unified1/spirv.hpp>
#include <string>
#include <tuple>
#include <unordered_map>
#include <vector>

namespace kernlet::compiler::spirv {

using Words = std::vector<std::uint32_t>;
using Id = std::uint32_t;

/// One word of an instruction: an id, unless `literal` made it.
struct Operand {
    Operand(Id id) : word(id) {}
    operator std::uint32_t() const { return word; }

    std::uint32_t word;
    bool is_id = true;
};
using Operands = std::vector<Operand>;

inline Operand literal(std::uint32_t word) {
    Operand operand(word);
    operand.is_id = false;
    return operand;
}

struct Instruction {
    spv::Op op = spv::OpNop;
    Id type = 0;
    Id result = 0;
    /// The words after the type and the result.
    Operands operands;
    /// In the source, counted from 1; 0 if it is not known.
    std::uint32_t line = 0;
    /// A bool, or 0. Where it is false the instruction does nothing, and its result is zero. This
    /// is the one thing that SPIR-V lacks: `expand_guards` turns it into branches.
    Id guard = 0;

    std::uint32_t operator[](std::size_t operand) const { return operands.at(operand); }
    /// The string that starts at this operand.
    std::string text(std::size_t operand) const;
};

/// A string as the operands of an instruction.
Operands text_operands(std::string_view text);

inline bool is_access_chain(spv::Op op) {
    return op == spv::OpAccessChain || op == spv::OpInBoundsAccessChain;
}
/// Of two integers, by `==`, `<` or their relatives.
inline bool is_integer_comparison(spv::Op op) {
    return op >= spv::OpIEqual && op <= spv::OpSLessThanEqual;
}
/// Its first operand is the pointer.
inline bool is_atomic(spv::Op op) {
    return (op >= spv::OpAtomicLoad && op <= spv::OpAtomicXor) || op == spv::OpAtomicFAddEXT ||
           op == spv::OpAtomicFMinEXT || op == spv::OpAtomicFMaxEXT;
}

struct Function {
    /// The OpFunction.
    Instruction head;
    std::vector<Instruction> parameters;
    /// Its blocks, each from its OpLabel to its branch.
    std::vector<Instruction> code;
};

/// A SPIR-V module, taken apart for look-up and editing. Of its debug information it keeps names,
/// strings and each instruction's line.
class Module {
  public:
    /// Stands for the object itself where a member could be named.
    static constexpr std::uint32_t whole = ~0U;

    Module(std::span<const std::uint32_t> words, std::string file);
    /// Leaves out the names and decorations of what passes have removed. No guard may be left.
    Words words() const;

    /// A type, a constant, a global variable, a string or an imported set; else null.
    const Instruction* global(Id id) const;
    const Instruction& definition(Id id) const { return globals[positions_.at(id)]; }
    Id type_of(Id value) const { return types_.at(value); }
    /// The type that a pointer points at, and where.
    Id pointee_of(Id pointer) const { return definition(type_of(pointer))[1]; }
    spv::StorageClass storage_of(Id pointer) const {
        return spv::StorageClass(definition(type_of(pointer))[0]);
    }
    /// The type of one member of a struct, or of every element of any other composite.
    Id part_of(Id type, std::uint32_t member) const;
    /// The type of a vector's components. Any other type stands for itself.
    const Instruction& scalar_of(Id type) const {
        const Instruction& declared = definition(type);
        return declared.op == spv::OpTypeVector ? definition(declared[0]) : declared;
    }
    /// How many values make up a composite of this type.
    std::size_t operands_to_construct(Id type) const;
    /// Empty if it has none. Anything but ASCII is replaced.
    std::string name(Id id, std::uint32_t member = whole) const;
    /// The decoration's first operand, or 0 for one without.
    std::optional<std::uint32_t> decoration(Id id, spv::Decoration kind,
                                            std::uint32_t member = whole) const;
    /// The bits of a scalar constant, or nothing for any other id.
    std::optional<std::uint64_t> constant_bits(Id id) const;
    /// The same for what has to be a constant.
    std::uint64_t integer(Id id) const;
    /// The name of the set that an OpExtInst belongs to.
    std::string set_of(const Instruction& extended) const {
        return definition(extended[0]).text(0);
    }

    /// Each compute entry point's name and function.
    std::vector<std::pair<std::string, Id>> entries() const;
    /// Every id that a function or those that it calls mention, itself included.
    std::set<Id> reached_from(Id function) const;
    /// The function of the one entry point that `keep_entry` leaves.
    Id entry() const { return entry_points.front()[1]; }

    /// A new id for a value of this type, or with 0 for anything else.
    Id new_id(Id type = 0);
    void set_type(Id value, Id type) { types_[value] = type; }
    void append(Instruction global);
    /// Appends a new global, even if there is one like it.
    Id declare(spv::Op op, Id type, Operands operands);
    /// The type or constant with these operands, declared now if it is new.
    Id find_or_declare(spv::Op op, Id type, Operands operands);
    Id type(spv::Op op, Operands operands = {}) {
        return find_or_declare(op, 0, std::move(operands));
    }
    Id bool_type() { return type(spv::OpTypeBool); }
    Id uint_type() { return type(spv::OpTypeInt, {literal(32), literal(0)}); }
    Id vector_type(Id scalar, std::uint32_t length) {
        return type(spv::OpTypeVector, {scalar, literal(length)});
    }
    /// `scalar`, or a vector of it if the type `model` is one.
    Id shaped(Id scalar, Id model) {
        const Instruction& declared = definition(model);
        return declared.op == spv::OpTypeVector ? vector_type(scalar, declared[1]) : scalar;
    }
    Id pointer_type(spv::StorageClass storage, Id pointee) {
        return type(spv::OpTypePointer, {literal(storage), pointee});
    }
    Id constant(std::uint32_t value) { return constant(uint_type(), value); }
    /// A scalar constant with these bits, or a vector with them in each component.
    Id constant(Id type, std::uint64_t bits);
    Id zero(Id type) { return find_or_declare(spv::OpConstantNull, type, {}); }
    Id add_variable(spv::StorageClass storage, Id pointee, Id initializer = 0);
    /// Changes what a global variable is, but not its id.
    void redeclare(Id variable, spv::StorageClass storage, Id pointee, Id initializer = 0);
    /// The input variable with this built-in, declared now as a `type` if there is none.
    Id builtin(spv::BuiltIn which, Id type);
    void set_name(Id id, std::string_view name, std::uint32_t member = whole) {
        names_[{id, member}] = name;
    }
    /// Adds a decoration or changes its operand.
    void decorate(Id id, spv::Decoration kind, Operands operands = {},
                  std::uint32_t member = whole);
    void copy_decorations(Id from, Id to);
    void remove_decorations(Id id);
    void require(spv::Capability capability) { capabilities.insert(capability); }
    /// Call after changing the order of `globals`, or what one of them is.
    void index_globals();

    const std::string& file() const { return file_; }
    CompileError error(const std::string& message) const {
        return CompileError(file_ + ": " + message);
    }

    /// As in the header: 0x00010300 is 1.3.
    std::uint32_t version = 0;
    std::set<std::uint32_t> capabilities;
    std::set<std::string> extensions;
    Instruction memory_model;
    /// `words` works out their lists of variables.
    std::vector<Instruction> entry_points;
    std::vector<Instruction> execution_modes;
    /// Each after those that it mentions.
    std::deque<Instruction> globals;
    std::map<Id, Function> functions;

    /// The comparisons that a reader has made for its own guards.
    std::set<Id> guard_tests;

    /// By type, once `lay_out_tiles` has run.
    std::map<Id, TileLayout> tile_layouts;

    /// A call that a reader has inlined. `caller` counts these from 1, or is 0 for the entry point.
    struct InlinedCall {
        std::string function;
        std::uint32_t caller = 0, line = 0;
    };
    /// For a debugger. A block's call is counted likewise, and is 0 if its label is missing.
    std::vector<InlinedCall> inlined_calls;
    std::unordered_map<Id, std::uint32_t> call_of_block;
    /// For the check "uninitialized": the results of OpCopyObject that count as written.
    std::set<Id> trusted;

  private:
    class Reader;
    class Writer;
    using Member = std::pair<Id, std::uint32_t>;

    void index_global(std::size_t position);
    CompileError too_many_parts() const;

    std::string file_;
    Id bound_ = 0;
    std::unordered_map<Id, std::size_t> positions_;
    std::unordered_map<Id, Id> types_;
    std::map<Words, Id> declared_;
    std::map<Member, std::string> names_;
    std::map<std::pair<Member, std::uint32_t>, Operands> decorations_;
};

} // namespace kernlet::compiler::spirv
