#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "compiler/read/llvm/metadata.hpp"

/// The LLVM IR that clang writes for the target spir64 without optimizing. Every variable is in
/// memory there, and blocks are in the order of the source.
namespace kernlet::compiler::llvm {

inline constexpr std::uint32_t none = ~0U;

struct Type {
    enum class Kind : std::uint8_t {
        nothing,
        integer,
        half,
        brain,
        single,
        pointer,
        array,
        record
    };

    Kind kind = Kind::nothing;
    /// Of an integer.
    unsigned bits = 0;
    std::uint64_t size = 0, alignment = 1;
    /// Of an array.
    std::uint64_t length = 0;
    /// An array's element, or a record's members.
    std::vector<const Type*> parts;
    std::vector<std::uint64_t> offsets;

    /// The bytes that a load of it reads.
    unsigned stored_size() const { return kind == Kind::integer ? (bits + 7) / 8 : size; }
    /// The number or pointer that starts at this byte, or null.
    const Type* leaf_at(std::uint64_t offset) const;
};

/// A register, or else a constant: `bits`, plus the address of a global if it names one.
struct Operand {
    const Type* type = nullptr;
    std::uint32_t slot = none, global = none;
    std::uint64_t bits = 0;
};

enum class Opcode : std::uint8_t {
    alloca,
    load,
    store,
    getelementptr,
    call,
    phi,
    select,
    icmp,
    fcmp,
    /// `name` says which.
    integer,
    real,
    cast,
    /// These end a block. A branch is a switch on a bool, and a jump one without cases.
    branch,
    ret,
    unreachable,
};

/// What one index of a `getelementptr` does.
struct Step {
    /// A member of a record has an offset instead of a stride.
    std::uint64_t stride = 0, offset = 0;
    /// Of the array that is indexed; 0 for a pointer.
    std::uint64_t length = 0;
};

struct Instruction {
    Opcode op = Opcode::unreachable;
    /// The instruction's own name, or a comparison's predicate.
    std::string_view name;
    /// Of the result. For an `alloca` or a `getelementptr`, of what that points at.
    const Type* type = nullptr;
    std::uint32_t result = none;
    /// A call's callee comes first. A branch has its selector, then its cases.
    std::vector<Operand> operands;
    /// Where a branch goes by default and in each case; where each operand of a phi comes from.
    std::vector<std::uint32_t> blocks;
    std::vector<Step> steps;
    /// For a call, what each pointer promises.
    std::vector<std::uint32_t> alignments;
    std::uint32_t alignment = 1;
    bool is_volatile = false;
    /// 0 outside the user's functions.
    std::uint32_t line = 0;
};

struct Block {
    std::vector<Instruction> instructions;
    /// For the first block of a loop, its last.
    std::uint32_t loop_end = none;
    bool asks_to_unroll = false;
};

/// A function's `alloca`.
struct Variable {
    std::uint32_t slot = none;
    const Type* type = nullptr;
    std::string name;
    /// The blocks from its declaration to its last use.
    std::uint32_t first = none, last = 0;
};

struct Function {
    /// Set for a function in the user's file.
    std::string name;
    const Metadata::Node* description = nullptr;
    /// The types of its result and of its parameters.
    std::vector<const Type*> signature;
    /// The first slots are the parameters.
    std::uint32_t parameters = 0, slots = 0;
    std::vector<Variable> variables;
    std::vector<Block> blocks;
};

/// A variable outside functions, or a function.
struct Global {
    std::string_view symbol;
    /// A variable's own, in the source.
    std::string name;
    const Type* type = nullptr;
    bool is_constant = false, is_shared = false;
    /// What it holds at first, without the zeros at its end, and the addresses in that.
    std::string bytes;
    std::map<std::uint64_t, Operand> addresses;
    std::optional<Function> function;
};

/// What is valid C++, but not something that a kernel can do.
struct Refusal {
    std::string message;
    std::uint32_t line = 0;
};

class Unit {
  public:
    /// `user_file` is the name under which clang saw the user's code. Throws Refusal.
    Unit(std::string text, std::string_view user_file);
    Unit(const Unit&) = delete;
    Unit& operator=(const Unit&) = delete;

    const std::string& text() const { return text_; }
    const Function& function(std::string_view symbol) const {
        return globals[symbols_.at(symbol)].function.value();
    }

  private:
    class Parser;

    const std::string text_;
    std::deque<Type> types_;
    std::map<std::string_view, std::uint32_t> symbols_;

  public:
    const Metadata metadata;
    std::deque<Global> globals;
    /// The functions that give globals the values which are no constants.
    std::vector<std::uint32_t> constructors;
};

/// Finds a function's loops, and makes registers of the variables that are set once, at its start.
/// `own` is its position among the globals.
void prepare(Function& function, std::uint32_t own);

} // namespace kernlet::compiler::llvm
