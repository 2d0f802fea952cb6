#pragma once

#include "compiler/flat/flatten/flatten.hpp"
#include "compiler/flat/term.hpp"
#include "compiler/spirv/layout.hpp"

#include <variant>

/// What the files of this folder share. Each takes one family of SPIR-V's instructions.
namespace kernlet::compiler::flat {

using spirv::Id;
using spirv::Instruction;

struct Pointer {
    /// For a variable pointer, whose region is `which`, and for an array or struct of zeros.
    static constexpr std::uint32_t any_region = ~0U, zeros = ~1U;

    std::uint32_t region = 0;
    /// What it points at.
    Id type = 0;
    // As in Access.
    std::uint64_t offset = 0, stride = 0;
    Term index, inner;
    /// What `index * stride + inner` is a multiple of.
    std::uint64_t alignment = 16;
    spirv::Layouts::Matrices matrices;
    /// Between the components of a column of a row-major matrix; else 0.
    std::uint64_t component_stride = 0;
    Term which;
    spv::StorageClass storage = spv::StorageClassFunction;
    bool is_volatile = false;
    /// Whether `alignment` counts the offset too.
    bool is_raw = false;
    /// As in Access.
    bool is_rare = false;
};

/// A value too large to take apart lies in memory that nothing changes while it is in use.
struct Spilled {
    Pointer place;
};

/// What an id stands for. A variable pointer as Terms is its region and its offset, and an image or
/// a sampler is its region.
using Item = std::variant<Terms, Pointer, Spilled>;

class Flattener {
  public:
    Flattener(const spirv::Module& module, Code& code)
        : module(module), layouts(module), code(code) {}

    /// Any instruction but those of control flow.
    void translate(const Instruction& each);

    // values.cpp

    Item item(Id id);
    /// The scalars of a value, a matrix column by column.
    Terms scalars(Id id);
    Term scalar(Id id) { return scalars(id).at(0); }
    /// The same after Number::widen.
    Terms widened(Id id, bool is_signed = false);
    void define(const Instruction& each, Item item) { items_[each.result] = std::move(item); }
    /// Defines the result after Number::narrow.
    void finish(const Instruction& each, Terms values);
    /// Of a scalar, a vector or a matrix.
    Number number_of(Id type) const;
    Number number_in(Id value) const { return number_of(module.type_of(value)); }
    bool is_large(Id type) {
        return layouts.of(type).scalars > 64 && !module.tile_layouts.contains(type);
    }
    Terms zeros(Id type);
    /// The same as Op::unwritten, for the variable of a region.
    Terms garbage(Id type, std::uint32_t region);
    /// `from` holds numbers of `from_bits` bits each; the result has the same bits as `to`s.
    Terms reinterpret(const Terms& from, unsigned from_bits, Number to);
    CompileError unsupported(const Instruction& each) const;

    // variables.cpp

    /// Makes the regions of the module's variables, and fills the built-in and private ones.
    void declare_globals(const Program& program);
    /// Each time that its function is entered.
    void declare_local(const Instruction& variable);
    /// The thread's own memory for a value of this type. It is the same for the same key.
    Pointer temporary(std::uint64_t key, Id type);
    Pointer table_of(Id constant);

    // memory.cpp

    Pointer pointer(Id id);
    Terms as_variable_pointer(const Pointer& from);
    /// One step into an array, a struct, a matrix or a vector.
    Pointer step(Pointer from, Term index);
    Pointer step(const Pointer& from, std::uint32_t index) { return step(from, code.uint(index)); }
    Terms load(const Pointer& from, Term guard);
    void store(const Pointer& to, const Item& value, Term guard);
    /// A load, store or atomic operation of `count` numbers in a row.
    Terms access(Op op, const Pointer& at, Term guard, Number number, std::uint32_t count,
                 const Terms& operands = {}, Op combiner = Op::copy);
    Term guard_of(const Instruction& each) {
        return each.guard ? scalar(each.guard) : code.boolean(true);
    }

    // tiles.cpp

    Tile tile_of(Id type) const { return {module.tile_layouts.at(type), number_of(type)}; }
    /// The position in Code::tiles of the first of these.
    std::uint32_t list_tiles(std::initializer_list<Tile> tiles);
    /// Calls `body` in a loop with the row and the column of each of the thread's elements, and
    /// with that element of each of the `shares`. Gives the share of what `body` gives, if
    /// anything. Spare threads skip the loop, and get their results from those that they repeat.
    Terms for_each_element(const Tile& tile, const std::vector<Terms>& shares,
                           const std::function<Terms(Term, Term, const Terms&)>& body,
                           bool stays_rolled = false);

    /// Inlines a function that has to return, and gives its result.
    std::function<Terms(Id function, const std::vector<Item>& arguments)> call;
    /// The one region that a buffer address can lead into: that of the tile being decoded.
    std::uint32_t decoded_region = 0;

    const spirv::Module& module;
    spirv::Layouts layouts;
    Builder code;
    Extent group_size{};
    Target target = Target::cpu;
    Language language = Language::spirv;
    /// Whether it is one of MSL's `fast::` functions, on a GPU.
    bool is_fast(const Instruction& each) const {
        return language == Language::msl &&
               module.decoration(each.result, spv::DecorationRelaxedPrecision);
    }

    /// Whether a fence says what each barrier names, and whether garbage is told from zeros.
    bool marks_barriers = false, marks_unwritten = false;

  private:
    void fill_with_garbage(const Pointer& place);
    Item constant(const Instruction& each);
    bool translate_composite(const Instruction& each);
    Pointer new_region(Region region, Id type);
    void declare_shared(const Instruction& variable);
    void declare_binding(const Instruction& variable, const Program& program);
    Terms builtin(std::uint32_t which);
    void find_tables();
    void write_constant(Id constant, const Pointer& at);

    std::unordered_map<Id, Item> items_;
    std::unordered_map<std::uint64_t, Pointer> temporaries_;
    std::unordered_map<Id, Pointer> tables_;
    /// The arrays of the thread's own that only ever hold one constant, and that constant.
    std::unordered_map<Id, Id> constant_variables_;
    /// For each binding, the bytes that its argument is known to have.
    std::unordered_map<std::uint32_t, std::uint64_t> checked_sizes_;
    std::uint64_t thread_memory_ = 0, table_memory_ = 0;
};

// Each says whether the instruction was of its family.
bool flatten_integer(Flattener& self, const Instruction& each);
bool flatten_real(Flattener& self, const Instruction& each);
bool flatten_extended(Flattener& self, const Instruction& each);
bool flatten_memory(Flattener& self, const Instruction& each);
bool flatten_atomic(Flattener& self, const Instruction& each);
bool flatten_subgroup(Flattener& self, const Instruction& each);
bool flatten_image(Flattener& self, const Instruction& each);
bool flatten_matrix(Flattener& self, const Instruction& each);
bool flatten_tile(Flattener& self, const Instruction& each);
bool flatten_tensor(Flattener& self, const Instruction& each);

/// The byte in its region that a pointer names, as a u64.
Term offset_of(const Pointer& at);

/// Applies `function` to the widened components of the operands from `first` on, of which scalars
/// count for every component, and finishes the instruction with that.
void map_components(Flattener& self, const Instruction& each, std::size_t first, bool is_signed,
                    const std::function<Term(const Terms&)>& function);

Term dot(const Terms& a, const Terms& b);

} // namespace kernlet::compiler::flat
