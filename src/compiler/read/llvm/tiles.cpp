// The intrinsics behind a matmul2d of a whole group. The library keeps a thread's share of a tile
// in an array, and hands tiles to and fro on a stack.

#include <charconv>

#include <fmt/format.h>
#include <spirv/unified1/GLSL.std.450.h>

#include "compiler/read/llvm/importer.hpp"
#include "compiler/spirv/builder.hpp"
#include "compiler/spirv/capabilities.hpp"
#include "compiler/spirv/matrix_type.hpp"
#include "compiler/spirv/passes/matrices.hpp"
#include "core/extent.hpp"

namespace kernlet::compiler::llvm {
namespace {

using namespace spv;
using spirv::literal;

/// As `tile_number` in metal_library/tensor_layouts.h.
enum class TileNumber : std::uint8_t { half, brain, single, word, byte, signed_byte };
/// A place is its row times this, plus its column.
constexpr std::uint32_t places_in_row = 1024;

class Tiles {
  public:
    Tiles(Importer& self, const Intrinsic& call)
        : self_(self), call_(call), draft_(self.draft), module_(self.module) {}

    std::optional<Id> run() {
        const std::string_view name = call_.name;
        if (name == "in_team") {
            join_team();
        } else if (name == "tile_share") {
            return draft_.uint(share_of(sums_type(0)));
        } else if (name == "tile_columns") {
            return draft_.uint(self_.is_vulkan ? 0 : layout_of(sums_type(0)).own_columns());
        } else if (name == "is_spare") {
            return self_.is_vulkan ? draft_.truth(false)
                                   : draft_.negated(draft_.compare(
                                         OpULessThan, own_index(),
                                         draft_.uint(layout_of(sums_type(0)).owners())));
        } else if (name == "share_slots") {
            return draft_.truth(share_slots());
        } else if (name == "tile_place") {
            return place();
        } else if (name == "move_tile") {
            move();
        } else if (name == "give_tile") {
            give();
        } else if (name == "take_tile") {
            take();
        } else if (name == "multiply_given") {
            multiply();
        } else if (name == "fold_given") {
            reduce();
        } else {
            return std::nullopt;
        }
        return 0;
    }

  private:
    using Given = Importer::GivenTile;

    std::uint32_t known(std::size_t argument) const { return constant_in(self_, call_, argument); }
    std::uint32_t threads() const { return volume(self_.form.group_size); }
    Id own_index() const {
        const Id index = read_builtin(self_, BuiltInLocalInvocationIndex);
        draft_[index].range = {0, std::int64_t(threads()) - 1};
        return index;
    }
    Given pop() const {
        const Given last = self_.given_tiles.back();
        self_.given_tiles.pop_back();
        return last;
    }

    /// Each round of a loop over a thread's elements calls this, and only the first call counts.
    void join_team() const {
        if (module_.capabilities.contains(CapabilityTensorAddressingNV)) {
            return;
        }
        spirv::require_tiles(module_, self_.environment);
        const std::uint32_t wanted = tile_threads(self_.unit);
        if (wanted != threads() || std::ranges::count(self_.form.is_partial, true) != 0) {
            self_.refuse(
                wanted == ~0U
                    ? "each matmul2d of a kernel must take one SIMD group, or all of them"
                    : fmt::format("this matmul2d takes whole groups of {0} threads. Launch it "
                                  "with groups and group_size={0}.",
                                  wanted));
        }
        if (self_.is_vulkan && self_.has_atomics) {
            self_.refuse("on Vulkan, a kernel cannot have both a group's matmul2d and atomics");
        }
        self_.program.knows_of_groups = true;
        for (const Capability each : {CapabilityCooperativeMatrixKHR, CapabilityTensorAddressingNV,
                                      CapabilityCooperativeMatrixTensorAddressingNV,
                                      CapabilityCooperativeMatrixConversionsNV,
                                      CapabilityCooperativeMatrixPerElementOperationsNV,
                                      CapabilityCooperativeMatrixReductionsNV}) {
            module_.require(each);
        }
        module_.extensions.insert({"SPV_NV_cooperative_matrix2", "SPV_NV_tensor_addressing"});
        module_.version = 0x10600;
    }

    Id scalar_type(TileNumber number) const {
        switch (number) {
        case TileNumber::half: return draft_.type_of(Kind::half, 16);
        case TileNumber::brain:
            module_.require(CapabilityBFloat16CooperativeMatrixKHR);
            return draft_.type_of(Kind::brain, 16);
        case TileNumber::single: return draft_.single;
        case TileNumber::word: return draft_.word;
        default: return module_.type(OpTypeInt, {literal(8), literal(0)});
        }
    }
    Id tile_type(Id scalar, std::uint32_t rows, std::uint32_t columns, std::uint32_t use) const {
        const Id type = module_.type(OpTypeCooperativeMatrixKHR,
                                     {scalar, draft_.uint(ScopeWorkgroup), draft_.uint(rows),
                                      draft_.uint(columns), draft_.uint(use)});
        if (!module_.tile_layouts.contains(type)) {
            passes::lay_out_tile(module_, type, threads(), self_.environment, true);
        }
        return type;
    }
    /// Of the rows and the columns at this argument.
    Id sums_type(std::size_t first) const {
        return tile_type(draft_.single, known(first), known(first + 1),
                         CooperativeMatrixUseMatrixAccumulatorKHR);
    }
    const spirv::TileLayout& layout_of(Id type) const { return module_.tile_layouts.at(type); }

    /// A driver says only as it compiles, too late for an array.
    std::uint32_t share_of(Id type) const {
        const spirv::TileLayout& layout = layout_of(type);
        if (!self_.is_vulkan) {
            return layout.share();
        }
        const std::uint32_t even = std::max(layout.rows * layout.columns / threads(), 1U);
        const Id length = draft_.pure(OpCooperativeMatrixLengthKHR, draft_.word, {type});
        self_.report(execution::FaultKind::assertion,
                     draft_.negated(draft_.compare(OpIEqual, length, draft_.uint(even))),
                     "the driver shares a tile evenly among the threads");
        return even;
    }

    bool share_slots() const {
        const spirv::TileLayout &own = layout_of(sums_type(0)), &other = layout_of(sums_type(2));
        return own == other || (!self_.is_vulkan && known(4) == 1 && own.shares_rows(other));
    }

    /// The same function has the same id. `body` gives its result from its parameters.
    Id function(const spirv::Words& key, Id result, const spirv::Operands& parameters,
                std::function<Id(spirv::Builder&, const std::vector<Id>&)> body) const {
        auto& [id, define] = self_.element_functions[key];
        if (id == 0) {
            id = module_.new_id(result);
            define = [&module = module_, id = id, result, parameters, body = std::move(body)] {
                spirv::define_function(module, id, result, parameters, body);
            };
        }
        return id;
    }

    Id place() const {
        const Id type = sums_type(0), word = draft_.word, single = draft_.single;
        self_.unroll_for(draft_[call_[2]].depends);
        const Id locate = function(
            {OpNop}, single, {word, word, single},
            [word, single](spirv::Builder& code, const auto& x) {
                const Id row =
                    code.value(OpIMul, word, {x[0], code.module.constant(word, places_in_row)});
                return code.value(
                    OpBitcast, single,
                    {code.value(OpIAdd, word,
                                {row, code.value(OpIAdd, word,
                                                 {x[1], code.module.constant(word, 1U << 30)})})});
            });
        Id places = 0;
        {
            // All threads make this together, whichever of them ask.
            const Draft::Detour start(draft_, 0);
            places = draft_.reuse({OpCooperativeMatrixPerElementOpNV, type}, false, [&] {
                return draft_.add(OpCooperativeMatrixPerElementOpNV, type,
                                  {module_.zero(type), locate});
            });
        }
        Id found = draft_.uint(0);
        for (std::uint32_t i = 0, count = share_of(type); i < count; ++i) {
            if (const Id is_it = draft_.compare(OpIEqual, call_[2], draft_.uint(i));
                draft_.known(is_it) != 0) {
                found = draft_.select(
                    is_it,
                    draft_.bits_of(draft_.pure(OpCompositeExtract, single, {places, literal(i)})),
                    found);
            }
        }
        return draft_.wrapped(found, 20);
    }

    void move() const {
        const Pointer& data = call_.pointer(0);
        const bool stores = known(1) != 0, is_turned = known(6) != 0;
        const auto number = TileNumber(known(2));
        const Id scalar = scalar_type(number),
                 type = tile_type(scalar, known(4), known(5), known(3));
        const Region& region = self_.regions[data.region];
        if (data.which != 0 ||
            (region.kind != Region::Kind::buffer && region.kind != Region::Kind::group)) {
            self_.refuse("a group's matmul2d takes tensors over one buffer or threadgroup array, "
                         "which is known at compile time");
        }
        const Id old = stores ? pop().value : module_.zero(type);
        if (region.is_null || !self_.admits(data.region, data, stores)) {
            return stores ? void()
                          : self_.given_tiles.push_back(
                                {old, type, number == TileNumber::signed_byte});
        }
        Id start = draft_.with(OpIAdd, self_.total(data.offset), region.skew), width = call_[8],
           left = call_[12];
        if (self_.is_vulkan) {
            // There the pointer must be a multiple of 16 bytes.
            const Id can_move = draft_.compare(OpIEqual, call_[10], draft_.uint(1));
            const Id rest = draft_.select(
                can_move, draft_.with(OpBitwiseAnd, draft_.convert(draft_.word, start), 15),
                draft_.uint(0));
            const Id skipped = draft_.with(OpUDiv, rest, draft_.width_of(scalar) / 8);
            start = draft_.apply(OpISub, start, draft_.convert(draft_.wide, rest));
            width = draft_.apply(OpIAdd, width, skipped);
            left = draft_.apply(OpIAdd, left, skipped);
        }
        const Id two = draft_.uint(2);
        const Id layout_type =
            module_.type(OpTypeTensorLayoutNV, {two, draft_.uint(TensorClampModeConstant)});
        Id layout = draft_.add(OpCreateTensorLayoutNV, layout_type, {});
        layout = draft_.add(OpTensorLayoutSetDimensionNV, layout_type, {layout, call_[7], width});
        layout = draft_.add(OpTensorLayoutSetStrideNV, layout_type, {layout, call_[9], call_[10]});
        layout = draft_.add(
            OpTensorLayoutSliceNV, layout_type,
            {layout, call_[11], call_[is_turned ? 5 : 4], left, call_[is_turned ? 4 : 5]});
        const Id view = draft_.add(
            OpCreateTensorViewNV,
            module_.type(OpTypeTensorViewNV, {two, draft_.truth(false), draft_.uint(is_turned),
                                              draft_.uint(!is_turned)}),
            {});
        const Id tile =
            draft_.add(stores ? OpCooperativeMatrixStoreTensorNV : OpCooperativeMatrixLoadTensorNV,
                       stores ? 0 : type,
                       {self_.chain(data.region, {.index = start, .stride = 1}, scalar), old,
                        layout, literal(0), literal(TensorAddressingOperandsTensorViewMask), view});
        if (!stores) {
            self_.given_tiles.push_back({tile, type, number == TileNumber::signed_byte});
        }
    }

    /// Calls `visit` with the pointer to each element of the array at the first argument.
    void for_each_element(
        Id type,
        const std::function<void(std::uint32_t, const Pointer&, const Manner&)>& visit) const {
        Pointer at = call_.pointer(0);
        const std::uint32_t bytes = draft_.width_of(module_.part_of(type, 0)) / 8;
        const Type* whole = self_.regions[at.region].type;
        const Manner manner{.alignment = bytes,
                            .type = whole ? whole->leaf_at(at.offset.constant) : nullptr};
        if (at.which != 0 || !manner.type || manner.type->size != bytes) {
            self_.refuse("a cooperative tensor must be a variable of the thread's own");
        }
        at.extent = 0;
        for (std::uint32_t i = 0, count = share_of(type); i < count;
             ++i, at.offset.constant += bytes) {
            visit(i, at, manner);
        }
    }

    void give() const {
        const auto number = TileNumber(known(1));
        const Id scalar = scalar_type(number), word = draft_.word;
        const Id type =
            tile_type(scalar, known(2), known(3), CooperativeMatrixUseMatrixAccumulatorKHR);
        Id tile = module_.zero(type);
        for_each_element(type, [&](std::uint32_t i, const Pointer& at, const Manner& manner) {
            tile =
                draft_.add(OpCompositeInsert, type,
                           {draft_.from_bits(scalar, self_.load(at, manner).id), tile, literal(i)});
        });
        // Spare threads have not kept up with those that they repeat, but get this function's
        // results.
        if (!self_.is_vulkan && layout_of(type).owners() < threads()) {
            const Id same = function({OpCopyObject, scalar}, scalar, {word, word, scalar},
                                     [](spirv::Builder&, const auto& x) { return x[2]; });
            tile = draft_.add(OpCooperativeMatrixPerElementOpNV, type, {tile, same});
        }
        self_.given_tiles.push_back({tile, type, number == TileNumber::signed_byte});
    }

    void take() const {
        const Given tile = pop();
        const Id scalar = module_.part_of(tile.type, 0);
        for_each_element(tile.type, [&](std::uint32_t i, const Pointer& at, const Manner& manner) {
            const Id value = draft_.add(OpCompositeExtract, scalar, {tile.value, literal(i)});
            self_.store(at,
                        draft_.width_of(scalar) == 8
                            ? draft_.wrapped(draft_.add(OpUConvert, draft_.word, {value}), 8)
                            : value,
                        manner);
        });
    }

    Id as_operand(const Given& given, Id scalar, std::uint32_t use, bool turns) const {
        const spirv::MatrixType from(module_, given.type);
        Id value = given.value;
        const bool is_whole = module_.definition(from.element).op == OpTypeInt;
        // cuda and cpu widen floats as they stage them.
        scalar = self_.is_vulkan || is_whole ? scalar : from.element;
        const Id converted = tile_type(scalar, from.rows, from.columns, turns ? from.use : use);
        if (converted != given.type) {
            value = draft_.add(scalar == from.element ? OpCooperativeMatrixConvertNV
                               : !is_whole            ? OpFConvert
                               : given.is_signed      ? OpConvertSToF
                                                      : OpConvertUToF,
                               converted, {value});
        }
        if (turns && self_.is_vulkan && use == CooperativeMatrixUseMatrixAKHR) {
            self_.refuse("on Vulkan, a cooperative tensor cannot be a transposed left input");
        }
        return turns ? draft_.add(OpCooperativeMatrixTransposeNV,
                                  tile_type(scalar, from.columns, from.rows, use), {value})
                     : value;
    }

    void multiply() const {
        const Given sums = pop(), right = pop(), left = pop();
        const auto number = TileNumber(known(0));
        const Id a =
            as_operand(left, scalar_type(number), CooperativeMatrixUseMatrixAKHR, known(1) != 0);
        const Id b =
            as_operand(right, scalar_type(number), CooperativeMatrixUseMatrixBKHR, known(2) != 0);
        constexpr std::uint32_t all_signed = 15;
        const Id product = draft_.add(
            OpCooperativeMatrixMulAddKHR, sums.type,
            {a, b, sums.value, literal(number == TileNumber::signed_byte ? all_signed : 0)});
        if (known(3) != 0 && !self_.is_vulkan) {
            module_.decorate(product, DecorationRelaxedPrecision);
        }
        self_.given_tiles.push_back({product, sums.type});
    }

    void reduce() const {
        const Given tile = pop();
        const Id scalar = module_.part_of(tile.type, 0);
        const bool is_whole = module_.definition(scalar).op == OpTypeInt;
        const std::uint32_t operation = known(1);
        const Id combine =
            function({OpIAdd, scalar, operation}, scalar, {scalar, scalar},
                     [=](spirv::Builder& code, const auto& x) {
                         if (operation == 0) {
                             return code.value(is_whole ? OpIAdd : OpFAdd, scalar, {x[0], x[1]});
                         }
                         const Id set = code.module.find_or_declare(
                             OpExtInstImport, 0, spirv::text_operands("GLSL.std.450"));
                         const GLSLstd450 which =
                             operation == 1 ? (is_whole ? GLSLstd450SMax : GLSLstd450NMax)
                                            : (is_whole ? GLSLstd450SMin : GLSLstd450NMin);
                         return code.value(OpExtInst, scalar, {set, literal(which), x[0], x[1]});
                     });
        const auto mask =
            known(0) == 1 ? CooperativeMatrixReduceRowMask : CooperativeMatrixReduceColumnMask;
        self_.given_tiles.push_back({draft_.add(OpCooperativeMatrixReduceNV, tile.type,
                                                {tile.value, literal(mask), combine}),
                                     tile.type});
    }

    Importer& self_;
    const Intrinsic& call_;
    Draft& draft_;
    spirv::Module& module_;
};

} // namespace

std::uint32_t tile_threads(const Unit& unit) {
    std::uint32_t threads = 0;
    for (const Global& each : unit.globals) {
        // The number of SIMD groups is the template's argument.
        constexpr std::string_view lead = "intrinsic7in_teamILi";
        if (const std::size_t at = each.symbol.find(lead); at != each.symbol.npos) {
            std::uint32_t count = 0;
            std::from_chars(each.symbol.data() + at + lead.size(),
                            each.symbol.data() + each.symbol.size(), count);
            threads = threads == 0 ? 32 * count : ~0U;
        }
    }
    return threads;
}

std::optional<Id> call_tile(Importer& self, const Intrinsic& call) {
    return Tiles(self, call).run();
}

void define_element_functions(Importer& self) {
    std::set<Id> called;
    for (const spirv::Instruction& each : self.module.functions.at(self.module.entry()).code) {
        called.insert(spirv::element_function(each));
    }
    for (const auto& [key, function] : self.element_functions) {
        if (called.contains(function.first)) {
            function.second();
        }
    }
    std::erase_if(self.module.tile_layouts,
                  [&](const auto& each) { return !self.module.global(each.first); });
}

} // namespace kernlet::compiler::llvm
