#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <unordered_map>
#include <vector>

#include "compiler/read/llvm/unit.hpp"
#include "compiler/spirv/module.hpp"

namespace kernlet::compiler::llvm {

using spirv::Id;
using Kind = Type::Kind;

/// The least and the most that an integer can be.
struct Range {
    std::int64_t low = 0, high = 0;
};

/// What is known of one value.
struct Facts {
    /// How it is made. A constant has OpConstant.
    spv::Op op = spv::OpNop;
    Id type = 0;
    std::array<Id, 3> operands{};
    std::uint64_t bits = 0;
    /// Of an integer, but for a multiple of 2 to its width.
    Range range;
    /// How many of its lowest bits are zero.
    unsigned zeros = 0;
    /// A bit for each open loop with whose rounds it changes, and `from_outside`.
    std::uint32_t depends = 0;
    std::uint32_t block = 0;

    static constexpr std::uint32_t from_outside = 1U << 31;
};

/// The kernel while it is written: SPIR-V's instructions, in blocks that may branch to any later
/// one. Values pass between branches through variables. It folds what is constant, and reuses what
/// is computed already.
///
/// An integer of fewer than 32 bits lies in a `word`, and a longer one in a `wide`, with zeros
/// above it.
class Draft {
  public:
    struct Block {
        std::vector<spirv::Instruction> code;
        /// With a condition, the first is taken if that is true. With none the thread ends.
        std::array<std::uint32_t, 2> targets{none, none};
        Id condition = 0;
        std::uint32_t dominator = 0;
        /// For the first block of a loop, its last, which alone leads back.
        std::uint32_t loop_end = none;
        /// A position in Module::inlined_calls.
        std::uint32_t call = 0;
        std::uint32_t line = 0;
    };
    /// One of the targets of a block.
    struct Way {
        std::uint32_t block = 0, side = 0;
    };
    struct Checkpoint {
        std::size_t blocks, reusable, length;
    };
    /// For its lifetime, instructions go to the end of an earlier block.
    class Detour {
      public:
        Detour(Draft& draft, std::uint32_t block)
            : draft_(draft), before_(std::exchange(draft.current, block)) {}
        Detour(const Detour&) = delete;
        Detour& operator=(const Detour&) = delete;
        ~Detour() { draft_.current = before_; }

      private:
        Draft& draft_;
        std::uint32_t before_;
    };

    explicit Draft(spirv::Module& module);

    // draft.cpp
    /// Goes on in a new block, to which these lead.
    void open(std::span<const Way> ways);
    void cut() { open(std::array{Way{current}}); }
    Checkpoint checkpoint() const { return {blocks.size(), reusable_order_.size(), length_}; }
    /// Forgets the blocks since then.
    void roll_back(const Checkpoint& to);
    std::size_t length() const { return length_; }
    /// An instruction that is neither folded nor reused. `type` is 0 if it has no result.
    Id add(spv::Op op, Id type, spirv::Operands operands, Id guard = 0);
    /// One whose result follows from its operands.
    Id pure(spv::Op op, Id type, spirv::Operands operands);
    /// Whether an equal `key` has come before on every way here, or with `nearby` in this block.
    /// If not, it is noted with what `make` gives.
    template <class Make> Id reuse(const spirv::Words& key, bool nearby, Make make) {
        const Id known = find_reusable(key, nearby);
        return known != 0 ? known : note_reusable(key, make());
    }
    Id new_variable(Id type);
    /// Loads a variable, which holds a value as `like` describes.
    Id recall(Id variable, const Facts& like);
    /// Ends the thread's own flow with a branch, whose ways are its sides 0 and 1.
    void branch(Id condition);

    // numbers.cpp
    Facts& operator[](Id value) { return facts_[value]; }
    /// No value so far has this id, or a higher one.
    Id end() const { return facts_.size(); }
    Id type_of(Kind kind, unsigned bits);
    Id type_of(const Type& type) { return type_of(type.kind, type.bits); }
    Id constant(Id type, std::uint64_t bits);
    Id uint(std::uint64_t bits) { return constant(word, bits); }
    Id truth(bool value) { return constant(boolean, value); }
    std::optional<std::uint64_t> known(Id value) const {
        return facts_[value].op == spv::OpConstant ? std::optional(facts_[value].bits)
                                                   : std::nullopt;
    }
    /// As in Facts, of any id.
    unsigned zeros_of(Id value) const { return value < facts_.size() ? facts_[value].zeros : 0; }
    /// What is known of any value of this type.
    Facts anything(Id type) const;
    Range signed_range(Id value) const;
    /// Its `high` is negative where a `wide` may pass 2^63.
    Range unsigned_range(Id value) const;
    /// Arithmetic on two integers of one type. A shift's amount is below their width.
    Id apply(spv::Op op, Id a, Id b);
    Id with(spv::Op op, Id a, std::uint64_t b) { return apply(op, a, constant(facts_[a].type, b)); }
    /// By OpIEqual, OpULessThan or OpSLessThan.
    Id compare(spv::Op op, Id a, Id b);
    Id both(Id a, Id b);
    Id negated(Id a);
    Id select(Id condition, Id a, Id b);
    /// Between a `word` and a `wide`.
    Id convert(Id type, Id value, bool is_signed = false);
    /// The lowest `bits` of an integer.
    Id wrapped(Id value, unsigned bits);
    /// An integer of `bits` bits, with its sign above them.
    Id with_sign(Id value, unsigned bits);
    /// The bits of any number, as an integer.
    Id bits_of(Id value);
    /// The other way. `type` may also be an integer of 8 or 16 bits.
    Id from_bits(Id type, Id bits);
    /// In bits.
    unsigned width_of(Id type) const;

    spirv::Module& module;
    const Id boolean, word, wide, single;
    std::vector<Block> blocks{1};
    std::vector<spirv::Instruction> variables;
    std::uint32_t current = 0;
    /// Given to each new instruction and block.
    std::uint32_t line = 0, call = 0;
    /// How many comparisons ranges have decided, where constants alone would not.
    std::size_t foreseen = 0;

  private:
    struct Hash {
        std::size_t operator()(const spirv::Words& key) const;
    };
    struct Reusable {
        Id value;
        std::uint32_t block;
    };

    Id new_value(spv::Op op, Id type);
    Id find_reusable(const spirv::Words& key, bool nearby) const;
    Id note_reusable(const spirv::Words& key, Id value);
    std::optional<Id> fold(spv::Op op, Id a, Id b);
    Range range_of(spv::Op op, Id a, Id b) const;
    Id with_range(Id value, Range range, unsigned zeros);

    /// By id. References to them stay valid.
    std::deque<Facts> facts_;
    std::array<Id, 2> narrow_floats_{};
    std::unordered_map<Id, std::unordered_map<std::uint64_t, Id>> constants_;
    std::unordered_map<spirv::Words, Reusable, Hash> reusable_;
    /// The entries that `roll_back` may have to take back, each with what it replaced.
    std::vector<std::pair<Reusable*, Reusable>> reusable_order_;
    std::size_t length_ = 0;
};

/// Makes the module's one function of the draft, with the nested constructs that SPIR-V demands,
/// and without what has no effect.
void structure(Draft& draft, spirv::Function& function);

/// Removes the instructions and variables that no effect depends on. `is_last` takes the types and
/// constants too, which a Draft may hand out again. Each of `reported_values` is a report, with the
/// value that it stays for.
void remove_dead_code(spirv::Module& module, bool is_last = false,
                      const std::unordered_map<Id, Id>& reported_values = {});

} // namespace kernlet::compiler::llvm
