#pragma once

#include <memory>
#include <set>

#include "compiler/flat/operations.hpp"
#include "compiler/read/llvm/draft.hpp"
#include "compiler/read/llvm/import.hpp"
#include "core/execution.hpp"

/// What the files of this folder share.
///
/// The importer runs the IR as far as constants decide it, and writes down the rest. So calls are
/// inlined, and a thread's variables become values. No optimizer has seen the IR, and so nothing
/// has relied on what C++ leaves undefined: what an operator does at its edges is settled here.
namespace kernlet::compiler::llvm {

/// A number of bytes: a constant, plus multiples of some `wide` values.
struct Sum {
    std::int64_t constant = 0;
    /// In the order of their ids.
    std::vector<std::pair<Id, std::int64_t>> terms{};

    void add(Id value, std::int64_t factor);
    void add(const Sum& other, std::int64_t factor);
    /// What every term is a multiple of; 0 for none.
    std::uint64_t unit() const;
    bool operator==(const Sum&) const = default;
};

/// A region and an offset.
struct Pointer {
    /// The subscript of an array on the way here.
    struct Subscript {
        Id holds, index;
        std::uint64_t length;
        bool names_region;
        bool operator==(const Subscript&) const = default;
    };

    std::uint32_t region = 0;
    /// If `which` is set, that says which of the `candidates` it leads into.
    Id which = 0;
    std::set<std::uint32_t> candidates{};
    Sum offset{};
    std::vector<Subscript> subscripts{};
    /// So many bytes lie within the region, if the subscripts hold.
    std::uint64_t extent = 0;
    /// The size in which the source counts.
    std::uint64_t element = 0;

    std::set<std::uint32_t> regions() const { return which != 0 ? candidates : std::set{region}; }
    bool operator==(const Pointer&) const = default;
};

/// A number, or else a pointer.
struct Value {
    Value(Id id = 0) : id(id) {}
    Value(Pointer given) : pointer(std::make_shared<const Pointer>(std::move(given))) {}

    bool operator==(const Value& other) const {
        return id == other.id && (pointer == other.pointer ||
                                  (pointer && other.pointer && *pointer == *other.pointer));
    }

    Id id = 0;
    std::shared_ptr<const Pointer> pointer;
};

/// Some bytes whose value is at hand.
struct Cell {
    std::uint64_t offset = 0;
    std::uint32_t size = 0;
    Kind kind = Kind::integer;
    Value value{};

    std::uint64_t end() const { return offset + size; }
    bool operator==(const Cell&) const = default;
};
/// In order, and not overlapping. What none holds reads as zero.
using Cells = std::vector<Cell>;

/// A variable of the thread's own. It stays in cells until an access at an unknown offset.
struct Object {
    bool is_in_memory = false;
    Cells cells;
};
/// What the variables of all open calls hold. One that is null has not been written.
using State = std::vector<std::shared_ptr<Object>>;

struct Region {
    enum class Kind : std::uint8_t { nothing, function, buffer, group, table, thread, resource };

    Kind kind = Kind::nothing;
    std::string name{};
    /// In bytes. Only a launch knows a buffer's.
    std::uint64_t size = 0;
    const Type* type = nullptr;
    const Global* global = nullptr;
    std::uint32_t binding = none;
    /// Of a thread's variable, in a State.
    std::uint32_t position = none;
    /// As in Form::Argument.
    std::uint32_t skew = 0;
    /// An argument that is null keeps its name, but has no bytes.
    bool is_null = false;
    /// The pointer to its start.
    Value start{};
    /// Stands for it in raw access chains, until `declare_variables`.
    Id variable = 0;
};

/// A way into a block, with what the thread brings along.
struct Edge {
    Draft::Way way;
    State state;
    /// For the block's phi, or as a function's result.
    Cells passed{};
};

/// One call that is being inlined.
struct Frame {
    const Function& function;
    std::vector<Value> slots;
    /// The position in a State of its first variable.
    std::size_t base = 0;
    /// For each block, and last for the function's end, the edges that wait for it.
    std::vector<std::vector<Edge>> waiting;
    /// The block that is being read.
    std::uint32_t block = 0;
    /// The blocks after their loops, of the branches that a constant has kept from there.
    std::uint32_t farthest_untaken = 0;
};

/// How a load or a store is made.
struct Manner {
    std::uint32_t alignment = 1;
    bool is_volatile = false;
    /// What lies there, from its byte `start` on, if that is known.
    const Type* type = nullptr;
    std::int64_t start = 0;
};

/// A lane's two elements of an 8 x 8 matrix.
using Pair = std::array<Id, 2>;

/// Where one access to a region goes, as in OpRawAccessChainNV.
struct Place {
    Id index = 0, guard = 0;
    std::uint64_t stride = 0, offset = 0, alignment = 1;
    /// The part of the guard that compares `index` with the region's length.
    Id is_in_range = 0;
};

class Importer {
  public:
    Importer(const Unit& unit, const Form& form, const Environment& environment,
             const Checks& checks, Program& program, spirv::Module& module);

    // import.cpp
    void run();
    Value value_of(const Operand& operand, const Frame* frame = nullptr);
    std::uint32_t add_region(Region region);
    [[noreturn]] void refuse(std::string message) const {
        throw Refusal{std::move(message), draft.line};
    }
    /// Has the launch report a fault wherever `failed` holds, and with `value` only if that is
    /// used.
    void report(execution::FaultKind kind, Id failed, const std::string& text, Id index = 0,
                Id length = 0, Id value = 0);
    Id set_named(const char* name);
    Id extended(const char* set, Id type, std::uint32_t instruction, spirv::Operands operands);
    Id nothing() { return module.type(spv::OpTypeVoid); }

    // control.cpp
    Value call(const Global& callee, std::vector<Value> arguments, const Instruction* site);
    /// Runs the blocks from `first` to `last` that an edge waits for.
    void run_blocks(Frame& frame, std::uint32_t first, std::uint32_t last);
    void run_block(Frame& frame, std::uint32_t id, std::vector<Edge> edges);

    // loops.cpp
    void run_loop(Frame& frame, std::uint32_t first);
    /// Starts a loop over, unrolled, if that may make a constant of what depends on its rounds.
    void unroll_for(std::uint32_t depends) const;

    // joins.cpp
    /// Goes on where these edges meet. Gives what they have passed.
    Cells join(std::vector<Edge> edges);
    /// Makes two pointers one, of which each thread has the first if `condition` holds.
    Pointer choose(Id condition, const Pointer& first, const Pointer& second);
    /// The number of the region that a pointer leads into.
    Id region_number(const Pointer& pointer);

    // operators.cpp
    Value operate(const Instruction& each, const Frame& frame);
    /// Between two kinds of float.
    Id convert_real(Id type, Id value);

    // pointers.cpp
    Pointer advance(Pointer from, const Instruction& each, const Frame& frame);
    Id total(const Sum& sum, std::int64_t unit = 1);
    Sum as_sum(Id value, int depth = 8);
    /// A pointer as 64 bits, and back.
    Id address_of(const Pointer& pointer);
    Pointer at_address(Id address);
    /// Whether a pointer into this region becomes a Buffer::address, which outlasts the launch.
    bool shows_address(std::uint32_t region) const;
    /// Notes that a pointer is made of bits which the host or another launch may have written.
    void expect_addresses() { has_addresses |= environment.features.contains("addresses"); }
    bool goes_by_address(std::uint32_t region) const { return region == 0 && has_addresses; }
    /// Of an access to `size` bytes of one region, by the threads for which `guard` holds.
    Place locate(std::uint32_t region, const Pointer& at, std::uint32_t size, Id guard,
                 bool must_be_aligned = false);
    /// Zeros, whose use is a fault. A read that nothing uses is none: kernels count on Metal's
    /// compiler to drop it.
    Cells read_null(std::uint32_t region, const Pointer& at, std::uint64_t size, Id guard);
    /// Whether a pointer's subscripts hold.
    Id is_valid(const Pointer& at);
    Id chain(std::uint32_t region, const Place& place, Id type);

    // cells.cpp
    Value read(const Cells& cells, std::uint64_t offset, std::uint32_t size, Kind kind);
    void write(Cells& cells, Cell cell);
    /// Those in a stretch, counted from its start.
    Cells slice(const Cells& cells, std::uint64_t offset, std::uint64_t size);
    Cell as_cell(const Type& type, Value value);
    Value from_cells(const Type& type, const Cells& cells, std::uint64_t offset = 0);

    // memory.cpp
    Value load(const Pointer& from, const Manner& manner);
    void store(const Pointer& to, Value value, const Manner& manner);
    /// `from` is a pointer, or the byte to fill with.
    void copy(const Pointer& to, Manner writing, const Value& from, Manner reading, Id size);
    /// For the check "uninitialized": a variable whose numbers are each an OpUndef.
    std::shared_ptr<Object> unwritten_object(const Variable& variable);
    /// Moves a variable from its cells into memory.
    void spill(State& within, std::uint32_t position);
    Object& object_to_change(std::uint32_t position);
    Cells constant_cells(const Global& global, std::uint64_t offset, std::uint64_t size);
    /// Notes what an access means for the launch. Says whether it may be made.
    bool admits(std::uint32_t region, const Pointer& at, bool writes);

    const Unit& unit;
    const Form& form;
    const Environment& environment;
    const Checks& checks;
    Program& program;
    spirv::Module& module;
    Draft draft;
    const bool is_vulkan;

    /// The first stands for the null pointer, and with `has_addresses` for each buffer address.
    std::deque<Region> regions;
    /// Whether a pointer may come from outside the kernel.
    bool has_addresses = false;
    /// Those whose address has become a number.
    std::set<std::uint32_t> escaped;
    State state;
    /// The region at each position of `state`.
    std::vector<std::uint32_t> stack;
    /// The blocks before this one lie in a loop that has ended.
    std::uint32_t first_unsealed = 1;
    /// Tells the open calls from any others.
    std::uint64_t path = 0;
    /// The library's function that the user's code has called last.
    std::string_view library_call;

    /// The threads of a group lie in one row, and with tensor cores in another order.
    bool has_one_row = false, has_tensor_cores = false;
    /// Or fences.
    bool has_atomics = false;
    /// Whether threads of different groups, or of one, may read each other's writes to buffers.
    bool shares_buffers = false;
    /// Whether a volatile store to group memory has come since the last barrier.
    bool is_in_lockstep = false;
    /// For a matrix that has been loaded, the same loaded as its transpose.
    std::map<Pair, Pair> transposes;
    /// For a raw access chain, Place::is_in_range.
    std::unordered_map<Id, Id> range_tests;
    /// Parts of guards that are an OpLogicalOr, whose first operand is cheaper and implies the
    /// second.
    /// `merge_loads` leaves one of the two.
    std::set<Id> shortcuts;
    /// For a report, the value without which it is dead code.
    std::unordered_map<Id, Id> reported_values;
    /// The format and the arguments of a call that prints, and the lanes of the next argument.
    spirv::Operands printed, printed_lanes;

    struct GivenTile {
        Id value, type;
        bool is_signed = false;
    };
    /// The stack of tiles.cpp, and the functions that it may need: an id, and what defines it.
    std::vector<GivenTile> given_tiles;
    std::map<spirv::Words, std::pair<Id, std::function<void()>>> element_functions;

    /// A loop that is being written with its rounds in one.
    struct OpenLoop {
        bool may_unroll = false;
    };
    std::vector<OpenLoop> loops;
    /// What is known of each loop, by its path.
    struct Plan;
    std::unordered_map<std::uint64_t, std::shared_ptr<Plan>> plans;
    /// How deep calls are nested, and how many instructions have been read.
    std::size_t depth = 0, steps = 0;

  private:
    std::uint32_t region_of(std::uint32_t global);
    Value bind(std::uint32_t binding);
    Value element_of(const Pointer& array, std::uint64_t index);
    Id own_address(std::uint32_t region);
    Value run_call(const Instruction& each, const Frame& frame);
    Value run_call(const Instruction& each, const Frame& frame, const Global& callee);
    void run_branch(Frame& frame, const Instruction& each);
    void send(Frame& frame, std::uint32_t target, Draft::Way way, State with);
    void test_cases(Frame& frame, const Instruction& each, std::span<const std::size_t> cases);

    // memory.cpp
    Cells fetch(const Pointer& from, std::uint64_t size, const Manner& manner);
    void put(const Pointer& to, const Cells& cells, std::uint64_t size, const Manner& manner);
    Cells fetch_from(std::uint32_t region, const Pointer& from, std::uint64_t size,
                     const Manner& manner, Id guard);
    void put_into(std::uint32_t region, const Pointer& to, const Cells& cells, std::uint64_t size,
                  const Manner& manner, Id guard);
    void write_memory(std::uint32_t region, const Pointer& to, const Cells& cells,
                      std::uint64_t size, const Manner& manner, Id guard);
    /// The position of a variable whose cells can serve this access, or none.
    std::uint32_t in_cells(std::uint32_t region, const Pointer& at, std::uint64_t size);
    std::uint32_t widest_access(std::uint32_t region, std::uint32_t leaf) const;

    std::vector<std::uint32_t> global_regions_;
    std::map<std::pair<const Variable*, std::size_t>, std::uint32_t> variable_regions_;
    /// The values of `unwritten_object`.
    std::set<Id> unwritten_;
};

/// A call of a function that metal_library/intrinsics.h declares.
struct Intrinsic {
    std::string_view name;
    std::span<const Value> arguments;
    const Instruction& site;

    Id operator[](std::size_t i) const { return arguments[i].id; }
    const Pointer& pointer(std::size_t i) const { return *arguments[i].pointer; }
};

/// The last name in a function's symbol, and the namespace before it.
std::pair<std::string_view, std::string_view> name_in(std::string_view symbol);

// Each gives nothing if the call is not of its family.
std::optional<Id> call_about_launch(Importer& self, const Intrinsic& call);
std::optional<Id> call_math(Importer& self, const Intrinsic& call);
std::optional<Id> call_report(Importer& self, const Intrinsic& call);
std::optional<Id> call_atomic(Importer& self, const Intrinsic& call);
std::optional<Id> call_subgroup(Importer& self, const Intrinsic& call);
std::optional<Id> call_product(Importer& self, const Intrinsic& call);
std::optional<Id> call_tile(Importer& self, const Intrinsic& call);
std::optional<Id> call_texture(Importer& self, const Intrinsic& call);

/// A function of flat/library/math.hpp, `fused`, `divide` or `sqrt`, within Metal's bounds.
Id accurate_on_vulkan(Importer& self, flat::Op op, const std::vector<Id>& operands);

/// An argument that has to be a constant.
std::uint64_t constant_in(Importer& self, const Intrinsic& call, std::size_t argument);
/// A uint that the device gives each thread, or one axis of three.
Id read_builtin(Importer& self, spv::BuiltIn which, std::uint32_t axis = none);
/// Sees to it that SIMD groups have 32 lanes, or refuses `what`. Gives how many may share a
/// subgroup.
std::uint32_t require_simd_groups(Importer& self, std::string_view what);

/// The word of another lane of the SIMD group.
Id shuffle(Importer& self, Id value, Id lane);
/// Whether the device multiplies matrices whose elements lie in an order that products.cpp knows.
bool has_tensor_cores(const Environment& environment);

/// Vulkan leaves that order to the driver. This has a kernel fail on one that has another.
void check_order_of_elements(Importer& self);

// These follow `structure`, in this order.

/// Removes each barrier among lanes that has only loads between itself and two others.
void thin_lane_barriers(Draft& draft, spirv::Function& function);
/// A group's second reduction often overwrites the partial results of its first, with no barrier
/// after all have read those. On a GPU they all have by then, but `cpu` runs one SIMD group at a
/// time. This adds that barrier.
void let_all_read_first(Draft& draft, spirv::Function& function);
void join_products(Importer& self, spirv::Function& function);
void merge_loads(Importer& self, spirv::Function& function);
/// For a kernel with tensor cores.
void spread_over_banks(Importer& self, spirv::Function& function);
/// Declares what loads and stores of this type in a buffer need.
void require_narrow_accesses(spirv::Module& module, Id type);

/// A binding's type, with the names and the layout that the source gives it.
Id declared_type(Draft& draft, const compiler::Type& type);
/// Declares each region that has an access. Only cuda and cpu keep raw access chains, and only into
/// buffers and group memory: any other becomes chains into arrays of numbers.
void declare_variables(Importer& self, spirv::Function& function);
/// Adds the functions that tiles call, once dead code is gone.
void define_element_functions(Importer& self);

} // namespace kernlet::compiler::llvm
