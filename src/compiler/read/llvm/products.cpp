// Products of 8 x 8 matrices on tensor cores, which take 16 x 16 by 16 x 8 numbers of 16 bits.
//
// Lane `l` has two neighbours of each matrix: in row `l / 4`, those from `l % 4 * 2` on. That is
// the order of NVIDIA's cooperative matrices, whose right operand is transposed.

#include <algorithm>

#include "compiler/read/llvm/importer.hpp"
#include "compiler/spirv/builder.hpp"

namespace kernlet::compiler::llvm {
namespace {

using namespace spv;
using spirv::literal;

/// The same numbers in a narrower type, if they have come from one.
Pair narrowed(Draft& draft, Pair pair) {
    const Facts &first = draft[pair[0]], &second = draft[pair[1]];
    const bool were_narrow = first.type == draft.single && first.op == OpFConvert &&
                             second.op == OpFConvert &&
                             draft[first.operands[0]].type == draft[second.operands[0]].type;
    return were_narrow ? Pair{first.operands[0], second.operands[0]} : pair;
}

Pair transposed(Importer& self, Pair pair) {
    Draft& draft = self.draft;
    if (const auto loaded = self.transposes.find(pair); loaded != self.transposes.end()) {
        return loaded->second;
    }
    const Id lane = draft.with(OpUMod, read_builtin(self, BuiltInLocalInvocationIndex), 32);
    const Id source = draft.apply(OpIAdd, draft.with(OpIMul, draft.with(OpUMod, lane, 4), 8),
                                  draft.with(OpUDiv, lane, 8));
    const Id is_even = draft.compare(OpIEqual, draft.with(OpBitwiseAnd, lane, 4), draft.uint(0));
    const Id type = draft[pair[0]].type, first = draft.bits_of(pair[0]),
             second = draft.bits_of(pair[1]);
    for (std::uint32_t i = 0; i < 2; ++i) {
        const auto fetch = [&](Id bits) {
            return shuffle(self, bits, draft.with(OpIAdd, source, std::uint64_t{4} * i));
        };
        if (type == draft.single) {
            const Id even = fetch(first);
            pair[i] = draft.select(is_even, even, fetch(second));
        } else {
            const Id both =
                fetch(draft.apply(OpBitwiseOr, first, draft.with(OpShiftLeftLogical, second, 16)));
            pair[i] =
                draft.wrapped(draft.apply(OpShiftRightLogical, both,
                                          draft.select(is_even, draft.uint(0), draft.uint(16))),
                              16);
        }
        pair[i] = draft.from_bits(type, pair[i]);
    }
    return pair;
}

/// Bfloats whose sum is exactly the pair, the largest first. Of an infinity, all others are NaN.
std::vector<Pair> pieces_of(Importer& self, Pair pair) {
    Draft& draft = self.draft;
    const Id brain = draft.type_of(Kind::brain, 16), type = draft[pair[0]].type;
    if (type == brain) {
        return {pair};
    }
    std::vector<Pair> pieces(type == draft.single ? 3 : 2);
    for (std::size_t i = 0; i < 2; ++i) {
        Id rest = self.convert_real(draft.single, pair[i]);
        for (Pair& piece : pieces) {
            const Id bits = draft.bits_of(rest);
            piece[i] = draft.from_bits(brain, draft.with(OpShiftRightLogical, bits, 16));
            rest = draft.pure(
                OpFSub, draft.single,
                {rest, draft.from_bits(draft.single, draft.with(OpBitwiseAnd, bits, 0xffff0000))});
        }
    }
    return pieces;
}

/// Joins the products of one block that add to the same matrix, or that share their right operands.
class ProductJoiner {
  public:
    ProductJoiner(Importer& self, spirv::Function& function)
        : draft_(self.draft), module_(self.module), is_vulkan_(self.is_vulkan) {
        for (const spirv::Instruction& each : function.code) {
            for (const spirv::Operand& operand : each.operands) {
                uses_[operand] += operand.is_id ? 1 : 0;
            }
        }
        spirv::rewrite(module_, function,
                       [&](spirv::Builder& code, spirv::Instruction& each) { visit(code, each); });
    }

  private:
    /// Tensor cores round towards zero, which would add up in a longer sum.
    static constexpr std::size_t longest_sum = 8;

    struct Term {
        Pair left, right;
    };
    struct Chain {
        Pair start{};
        /// The products of the largest pieces, and those of the others.
        std::array<std::vector<Term>, 2> terms{};
        Id whole = 0;
        /// The ids by which the code knows its elements.
        Pair results{};
    };

    void visit(spirv::Builder& code, spirv::Instruction& each) {
        const auto yields = [&](const Chain& chain) { return chain.whole == each[0]; };
        if (each.op == OpCooperativeMatrixMulAddKHR && !module_.tile_layouts.contains(each.type)) {
            return add(code, each);
        }
        if (each.op == OpCompositeExtract && std::ranges::any_of(chains_, yields)) {
            std::ranges::find_if(chains_, yields)->results[each[1]] = each.result;
            return;
        }
        if (each.op == OpSelectionMerge || each.op == OpBranch || each.op == OpReturn ||
            awaits(each.operands)) {
            finish(code);
        }
        code.keep(std::move(each));
    }

    bool awaits(std::span<const spirv::Operand> operands) const {
        return std::ranges::any_of(operands, [&](const spirv::Operand& operand) {
            return operand.is_id && std::ranges::any_of(chains_, [&](const Chain& chain) {
                       return std::ranges::count(chain.results, operand.word) != 0;
                   });
        });
    }

    void add(spirv::Builder& code, const spirv::Instruction& each) {
        const Pair start{each[0], each[1]};
        auto chain = std::ranges::find(chains_, start, &Chain::results);
        const bool goes_on =
            chain != chains_.end() && uses_[start[0]] == 1 && uses_[start[1]] == 1 &&
            chain->terms[0].size() < longest_sum &&
            module_.type_of(chain->terms[0][0].left[0]) == module_.type_of(each[2]) &&
            !awaits(std::span(each.operands).subspan(2));
        if (!goes_on) {
            awaits(each.operands) ? finish(code) : void();
            chain = chains_.insert(chains_.end(), {start});
        }
        chain->whole = each.result;
        chain->results = {};
        for (std::size_t i = 2; i < each.operands.size(); i += 4) {
            chain->terms[i != 2].push_back({{each[i], each[i + 1]}, {each[i + 2], each[i + 3]}});
        }
    }

    Id matrix(spirv::Builder& code, CooperativeMatrixUse use, Id type, std::uint32_t columns,
              std::span<const Pair> tiles) {
        const Id whole = module_.type(OpTypeCooperativeMatrixKHR,
                                      {type, draft_.uint(ScopeSubgroup), draft_.uint(16),
                                       draft_.uint(columns), draft_.uint(use)});
        Id value = code.value(OpCompositeConstruct, whole, {draft_.constant(type, 0)});
        for (std::uint32_t i = 0; i < 2 * tiles.size(); ++i) {
            const Id element = tiles[i / 2][i % 2];
            value = element == 0
                        ? value
                        : code.value(OpCompositeInsert, whole, {element, value, literal(i)});
        }
        return value;
    }

    /// The elements of both sums. `lower` is empty, or has the right operands of `upper`.
    std::vector<Id> multiply(spirv::Builder& code, std::vector<Term> upper,
                             std::vector<Term> lower) {
        if (upper.empty()) {
            return {};
        }
        upper.resize(upper.size() + upper.size() % 2);
        lower.resize(upper.size());
        // The Vulkan driver has only square products of bfloats, and numbers its tiles by rows.
        const Id type = module_.type_of(upper[0].left[0]);
        const std::uint32_t columns = is_vulkan_ && type != draft_.type_of(Kind::half, 16) ? 16 : 8;
        Id sum = matrix(code, CooperativeMatrixUseMatrixAccumulatorKHR, draft_.single, columns, {});
        for (std::size_t i = 0; i < upper.size(); i += 2) {
            std::array left{upper[i].left, lower[i].left, upper[i + 1].left, lower[i + 1].left};
            is_vulkan_ ? std::swap(left[1], left[2]) : void();
            const Id a = matrix(code, CooperativeMatrixUseMatrixAKHR, type, 16, left);
            const Id b = matrix(code, CooperativeMatrixUseMatrixBKHR, type, columns,
                                std::array{upper[i].right, upper[i + 1].right});
            sum = code.value(OpCooperativeMatrixMulAddKHR, module_.type_of(sum), {a, b, sum});
        }
        std::vector<Id> elements;
        for (const std::uint32_t i : {0U, 1U, columns / 4, columns / 4 + 1}) {
            elements.push_back(code.value(OpCompositeExtract, draft_.single, {sum, literal(i)}));
        }
        return elements;
    }

    /// The same for one sum, whose own terms then share their right operands.
    std::vector<Id> multiply_alone(spirv::Builder& code, const std::vector<Term>& terms) {
        std::vector<Term> upper, lower;
        for (const Term& term : terms) {
            const auto free = std::ranges::find_if(lower, [&](const Term& each) {
                return each.left[0] == 0 && each.right == term.right;
            });
            if (free != lower.end()) {
                *free = term;
            } else {
                upper.push_back(term);
                lower.push_back({{}, term.right});
            }
        }
        std::vector<Id> sums = multiply(code, upper, lower);
        for (std::size_t i = 0; i < sums.size() / 2; ++i) {
            sums[i] = code.value(OpFAdd, draft_.single, {sums[i], sums[i + 2]});
        }
        return sums;
    }

    void finish(spirv::Builder& code) {
        while (!chains_.empty()) {
            std::array<Chain, 2> two{std::move(chains_.front())};
            chains_.erase(chains_.begin());
            const auto partner = std::ranges::find_if(chains_, [&](const Chain& other) {
                return std::ranges::equal(
                    other.terms, two[0].terms, [](const auto& a, const auto& b) {
                        return std::ranges::equal(a, b, {}, &Term::right, &Term::right);
                    });
            });
            if (partner != chains_.end()) {
                two[1] = std::move(*partner);
                chains_.erase(partner);
            }
            const std::vector<Id> large = multiply(code, two[0].terms[0], two[1].terms[0]);
            const std::vector<Id> small = two[1].terms[0].empty()
                                              ? multiply_alone(code, two[0].terms[1])
                                              : multiply(code, two[0].terms[1], two[1].terms[1]);
            for (std::uint32_t i = 0; i < 4; ++i) {
                const Id sum =
                    small.empty()
                        ? large[i]
                        : code.value(OpSelect, draft_.single,
                                     {code.test(OpIsNan, {small[i]}), large[i],
                                      code.value(OpFAdd, draft_.single, {large[i], small[i]})});
                if (const Id result = two[i / 2].results[i % 2]) {
                    code.keep(
                        {OpFAdd, draft_.single, result, {two[i / 2].start[i % 2], sum}, code.line});
                }
            }
        }
    }

    Draft& draft_;
    spirv::Module& module_;
    const bool is_vulkan_;
    std::unordered_map<Id, int> uses_;
    std::vector<Chain> chains_;
};

bool has_shape(const Environment& environment, MatrixShape shape) {
    return std::ranges::count(environment.matrix_shapes, shape) != 0;
}
bool multiplies_bfloats(const Environment& environment) {
    return has_shape(environment, {16, 16, 16, Scalar::bfloat16});
}

/// Until `join_products`, a product has the matrix to add to, and then two pairs for each term.
Pair add_product(Importer& self, const spirv::Operands& operands) {
    Draft& draft = self.draft;
    self.module.require(CapabilityCooperativeMatrixKHR);
    if (draft[operands[2]].type != draft.type_of(Kind::half, 16)) {
        self.module.require(CapabilityBFloat16CooperativeMatrixKHR);
    }
    const Id product =
        draft.add(OpCooperativeMatrixMulAddKHR, self.module.vector_type(draft.single, 2), operands);
    const Id first = draft.pure(OpCompositeExtract, draft.single, {product, literal(0)});
    return {first, draft.pure(OpCompositeExtract, draft.single, {product, literal(1)})};
}

} // namespace

bool has_tensor_cores(const Environment& environment) {
    // NVIDIA's GPUs have this shape from compute capability 8.0 on.
    return environment.target == Target::cuda
               ? environment.capability >= 80
               : environment.driver == Driver::nvidia &&
                     has_shape(environment, {16, 8, 32, Scalar::int8, Scalar::int32});
}

void check_order_of_elements(Importer& self) {
    Draft& draft = self.draft;
    const Id lane = draft.with(OpUMod, read_builtin(self, BuiltInLocalInvocationIndex), 32);
    const Id row = draft.with(OpUDiv, lane, 4),
             column = draft.with(OpIMul, draft.with(OpUMod, lane, 4), 2);
    const auto real = [&](Id whole, std::uint32_t added) {
        return draft.pure(OpConvertUToF, draft.single, {draft.with(OpIAdd, whole, added)});
    };
    const Id half = draft.type_of(Kind::half, 16), zero = draft.constant(draft.single, 0);
    // Two sums of two products. Each left matrix is the unit one times 1, 2, 3 or 4.
    std::array<Pair, 2> sums{Pair{zero, zero}, Pair{zero, zero}};
    for (std::uint32_t factor = 1; factor <= 4; ++factor) {
        spirv::Operands operands{sums[factor % 2][0], sums[factor % 2][1]};
        for (const std::uint32_t i : {0, 1}) {
            const Id is_diagonal = draft.compare(OpIEqual, row, draft.with(OpIAdd, column, i));
            operands.emplace_back(self.convert_real(
                half, real(draft.select(is_diagonal, draft.uint(factor), draft.uint(0)), 0)));
        }
        for (const std::uint32_t i : {0, 1}) {
            operands.emplace_back(self.convert_real(
                half, real(draft.apply(OpIAdd, draft.with(OpIMul, column, 8), row),
                           8 * i + (factor > 2 ? 64 : 0))));
        }
        sums[factor % 2] = add_product(self, operands);
    }
    Id holds = draft.truth(true);
    for (std::uint32_t i = 0; i < 4; ++i) {
        const std::uint32_t second = 4 - i / 2, both = 2 * second - 2;
        const Id element =
            draft.apply(OpIAdd, draft.with(OpIMul, row, 8), draft.with(OpIAdd, column, i % 2));
        holds = draft.both(
            holds,
            draft.pure(OpFOrdEqual, draft.boolean,
                       {sums[i / 2][i % 2], real(draft.with(OpIMul, element, both), 64 * second)}));
    }
    self.report(execution::FaultKind::assertion, draft.negated(holds),
                "the Vulkan driver keeps a matrix's elements in the order that kernlet knows");
}

std::optional<Id> call_product(Importer& self, const Intrinsic& call) {
    Draft& draft = self.draft;
    if (call.name == "note_transposed") {
        if (!draft.known(call[0])) {
            self.transposes[{call[0], call[1]}] = {call[2], call[3]};
        }
        return 0;
    }
    if (call.name != "can_multiply" && call.name != "multiply_tiles") {
        return std::nullopt;
    }
    const Pair a = narrowed(draft, {call[0], call[1]}), b = narrowed(draft, {call[2], call[3]});
    const Id half = draft.type_of(Kind::half, 16);
    const bool are_halves = draft[a[0]].type == half && draft[b[0]].type == half;
    if (call.name == "can_multiply") {
        return draft.truth(self.has_tensor_cores &&
                           (are_halves || multiplies_bfloats(self.environment)));
    }
    const Pair turned = transposed(self, b);
    const std::vector<Pair> left = are_halves ? std::vector{a} : pieces_of(self, a);
    const std::vector<Pair> right = are_halves ? std::vector{turned} : pieces_of(self, turned);

    spirv::Operands operands{call[4], call[5]};
    for (std::size_t i = 0; i < left.size(); ++i) {
        for (std::size_t j = 0; j < right.size() && i + j < 3; ++j) {
            operands.insert(operands.end(), {left[i][0], left[i][1], right[j][0], right[j][1]});
        }
    }
    const Pair sum = add_product(self, operands);
    const Type single{Kind::single, 32, 4, 4};
    self.store(call.pointer(6), sum[1], {4, false, &single});
    return sum[0];
}

void join_products(Importer& self, spirv::Function& function) {
    spirv::Module& module = self.module;
    if (module.capabilities.contains(CapabilityCooperativeMatrixKHR)) {
        module.extensions.insert("SPV_KHR_cooperative_matrix");
        module.require(CapabilityVulkanMemoryModel);
        module.memory_model.operands[1] = literal(MemoryModelVulkan);
        const ProductJoiner joiner(self, function);
    }
}

} // namespace kernlet::compiler::llvm
