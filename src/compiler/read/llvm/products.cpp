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
    ProductJoiner(Draft& draft, spirv::Function& function) : draft_(draft), module_(draft.module) {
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
        if (each.op == OpCooperativeMatrixMulAddKHR) {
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

    Id matrix(spirv::Builder& code, CooperativeMatrixUse use, Id type,
              const std::vector<Id>& elements) {
        const Id whole = module_.type(OpTypeCooperativeMatrixKHR,
                                      {type, draft_.uint(ScopeSubgroup), draft_.uint(16),
                                       draft_.uint(use == CooperativeMatrixUseMatrixAKHR ? 16 : 8),
                                       draft_.uint(use)});
        Id value = code.value(OpCompositeConstruct, whole, {draft_.constant(type, 0)});
        for (std::uint32_t i = 0; i < elements.size(); ++i) {
            value = elements[i] == 0
                        ? value
                        : code.value(OpCompositeInsert, whole, {elements[i], value, literal(i)});
        }
        return value;
    }

    /// `lower` is empty, or has the right operands of `upper`.
    Id multiply(spirv::Builder& code, std::vector<Term> upper, std::vector<Term> lower) {
        upper.resize(upper.size() + upper.size() % 2);
        lower.resize(upper.size());
        Id sum = matrix(code, CooperativeMatrixUseMatrixAccumulatorKHR, draft_.single, {});
        for (std::size_t i = 0; i < upper.size(); i += 2) {
            std::vector<Id> left, right;
            for (const std::size_t step : {i, i + 1}) {
                left.insert(left.end(), {upper[step].left[0], upper[step].left[1],
                                         lower[step].left[0], lower[step].left[1]});
                right.insert(right.end(), {upper[step].right[0], upper[step].right[1]});
            }
            const Id type = module_.type_of(left[0]);
            const Id a = matrix(code, CooperativeMatrixUseMatrixAKHR, type, left);
            const Id b = matrix(code, CooperativeMatrixUseMatrixBKHR, type, right);
            sum = code.value(OpCooperativeMatrixMulAddKHR, module_.type_of(sum), {a, b, sum});
        }
        return sum;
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
            const Id large = multiply(code, two[0].terms[0], two[1].terms[0]);
            const Id small =
                two[0].terms[1].empty() ? 0 : multiply(code, two[0].terms[1], two[1].terms[1]);
            for (std::uint32_t i = 0; i < 4; ++i) {
                if (const Id result = two[i / 2].results[i % 2]) {
                    const Id sum = element(code, large, small, i);
                    code.keep(
                        {OpFAdd, draft_.single, result, {two[i / 2].start[i % 2], sum}, code.line});
                }
            }
        }
    }

    Id element(spirv::Builder& code, Id large, Id small, std::uint32_t i) const {
        const Id most = code.value(OpCompositeExtract, draft_.single, {large, literal(i)});
        if (small == 0) {
            return most;
        }
        const Id rest = code.value(OpCompositeExtract, draft_.single, {small, literal(i)});
        return code.value(
            OpSelect, draft_.single,
            {code.test(OpIsNan, {rest}), most, code.value(OpFAdd, draft_.single, {most, rest})});
    }

    Draft& draft_;
    spirv::Module& module_;
    std::unordered_map<Id, int> uses_;
    std::vector<Chain> chains_;
};

bool has_shape(const Environment& environment, Scalar input) {
    return std::ranges::count(environment.matrix_shapes, MatrixShape{16, 8, 16, input}) != 0;
}

} // namespace

bool has_tensor_cores(const Environment& environment) {
    return environment.target == Target::cuda
               ? environment.capability >= 80
               : environment.driver == Driver::nvidia && has_shape(environment, Scalar::float16);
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
                           (are_halves || has_shape(self.environment, Scalar::bfloat16)));
    }
    self.module.require(CapabilityCooperativeMatrixKHR);
    if (!are_halves) {
        self.module.require(CapabilityBFloat16CooperativeMatrixKHR);
    }
    const Pair turned = transposed(self, b);
    const std::vector<Pair> left = are_halves ? std::vector{a} : pieces_of(self, a);
    const std::vector<Pair> right = are_halves ? std::vector{turned} : pieces_of(self, turned);
    // Until `join_products`: the matrix to add to, and then two pairs for each product that counts.
    spirv::Operands operands{call[4], call[5]};
    for (std::size_t i = 0; i < left.size(); ++i) {
        for (std::size_t j = 0; j < right.size() && i + j < 3; ++j) {
            operands.insert(operands.end(), {left[i][0], left[i][1], right[j][0], right[j][1]});
        }
    }
    const Id product =
        draft.add(OpCooperativeMatrixMulAddKHR, self.module.vector_type(draft.single, 2), operands);
    const Type single{Kind::single, 32, 4, 4};
    self.store(call.pointer(6), draft.pure(OpCompositeExtract, draft.single, {product, literal(1)}),
               {4, false, &single});
    return draft.pure(OpCompositeExtract, draft.single, {product, literal(0)});
}

void join_products(Draft& draft, spirv::Function& function) {
    spirv::Module& module = draft.module;
    if (module.capabilities.contains(CapabilityCooperativeMatrixKHR)) {
        module.extensions.insert("SPV_KHR_cooperative_matrix");
        module.require(CapabilityVulkanMemoryModel);
        module.memory_model.operands[1] = literal(MemoryModelVulkan);
        const ProductJoiner joiner(draft, function);
    }
}

} // namespace kernlet::compiler::llvm
