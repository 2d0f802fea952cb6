// The intrinsics on numbers.

#include <spirv/unified1/GLSL.std.450.h>

#include "compiler/read/llvm/importer.hpp"

namespace kernlet::compiler::llvm {
namespace {

const std::unordered_map<std::string_view, GLSLstd450> functions{
    {"acos", GLSLstd450Acos},         {"acosh", GLSLstd450Acosh},
    {"asin", GLSLstd450Asin},         {"asinh", GLSLstd450Asinh},
    {"atan", GLSLstd450Atan},         {"atan2", GLSLstd450Atan2},
    {"atanh", GLSLstd450Atanh},       {"ceil", GLSLstd450Ceil},
    {"cos", GLSLstd450Cos},           {"cosh", GLSLstd450Cosh},
    {"exp", GLSLstd450Exp},           {"exp2", GLSLstd450Exp2},
    {"fabs", GLSLstd450FAbs},         {"floor", GLSLstd450Floor},
    {"fma", GLSLstd450Fma},           {"fmax", GLSLstd450NMax},
    {"fmin", GLSLstd450NMin},         {"ldexp", GLSLstd450Ldexp},
    {"log", GLSLstd450Log},           {"log2", GLSLstd450Log2},
    {"pow", GLSLstd450Pow},           {"rint", GLSLstd450RoundEven},
    {"rsqrt", GLSLstd450InverseSqrt}, {"sin", GLSLstd450Sin},
    {"sinh", GLSLstd450Sinh},         {"sqrt", GLSLstd450Sqrt},
    {"tan", GLSLstd450Tan},           {"tanh", GLSLstd450Tanh},
    {"trunc", GLSLstd450Trunc},       {"highest_bit", GLSLstd450FindUMsb}};

/// Of the two operands, the smaller or the larger.
Id extreme(Importer& self, Id a, Id b, bool is_signed, bool is_least) {
    Draft& draft = self.draft;
    const Id is_less = draft.compare(is_signed ? spv::OpSLessThan : spv::OpULessThan, a, b);
    if (draft.known(is_less) || draft[a].type != draft.word) {
        return is_least ? draft.select(is_less, a, b) : draft.select(is_less, b, a);
    }
    const Id result = self.extended("GLSL.std.450", draft.word,
                                    is_least ? (is_signed ? GLSLstd450SMin : GLSLstd450UMin)
                                             : (is_signed ? GLSLstd450SMax : GLSLstd450UMax),
                                    {a, b});
    const Range x = is_signed ? draft.signed_range(a) : draft.unsigned_range(a);
    const Range y = is_signed ? draft.signed_range(b) : draft.unsigned_range(b);
    draft[result].range = is_least ? Range{std::min(x.low, y.low), std::min(x.high, y.high)}
                                   : Range{std::max(x.low, y.low), std::max(x.high, y.high)};
    return result;
}

} // namespace

std::optional<Id> call_math(Importer& self, const Intrinsic& call) {
    Draft& draft = self.draft;
    std::string_view name = call.name;
    // Some of clang's built-in functions.
    if (name.starts_with("llvm.") && (name.ends_with(".f32") || name.ends_with(".i32"))) {
        name = name.substr(5, name.size() - 9);
    }
    if (name == "ctlz" || name == "cttz") {
        const Id bits =
            name == "ctlz" ? call[0] : draft.pure(spv::OpBitReverse, draft.word, {call[0]});
        return draft.apply(spv::OpISub, draft.uint(31),
                           self.extended("GLSL.std.450", draft.word, GLSLstd450FindUMsb, {bits}));
    }
    if (name == "llvm.assume") {
        return 0;
    }
    if (self.is_vulkan) {
        const auto row = std::ranges::find(flat::operations(), name == "fma" ? "fused" : name,
                                           &flat::Operation::name);
        if (row != flat::operations().end() &&
            (flat::is_elementary(row->op) || row->op == flat::Op::fused ||
             row->op == flat::Op::sqrt)) {
            std::vector<Id> operands;
            std::ranges::transform(call.arguments, std::back_inserter(operands), &Value::id);
            return accurate_on_vulkan(self, row->op, operands);
        }
    }
    if (const auto function = functions.find(name); function != functions.end()) {
        spirv::Operands operands;
        std::ranges::transform(call.arguments, std::back_inserter(operands), &Value::id);
        return self.extended("GLSL.std.450", draft[call[0]].type, function->second,
                             std::move(operands));
    }
    if (name.starts_with("quick_")) {
        const auto function = functions.find(name.substr(name.find('_') + 1));
        const Id result = function == functions.end()
                              ? draft.add(spv::OpFDiv, draft.single, {call[0], call[1]})
                              : draft.add(spv::OpExtInst, draft.single,
                                          {self.set_named("GLSL.std.450"),
                                           spirv::literal(function->second), call[0]});
        // A Vulkan driver's functions are the quick ones anyway, and `cpu` has none.
        if (self.environment.target == Target::cuda) {
            self.module.decorate(result, spv::DecorationRelaxedPrecision);
        }
        return result;
    }
    if (name == "fmod") {
        return draft.pure(spv::OpFRem, draft.single, {call[0], call[1]});
    }
    if (name == "ctpop" || name == "count_bits" || name == "reverse_bits") {
        return draft.pure(name != "reverse_bits" ? spv::OpBitCount : spv::OpBitReverse, draft.word,
                          {call[0]});
    }
    if (name == "least" || name == "most") {
        return extreme(self, call[0], call[1], constant_in(self, call, 2), name == "least");
    }
    if (name == "shuffled_or_zero") {
        // The check "lane" follows a value through a product, but not through a selection.
        return self.checks.lane ? draft.apply(spv::OpIMul, call[1],
                                              draft.select(call[0], draft.uint(1), draft.uint(0)))
                                : draft.select(call[0], call[1], draft.uint(0));
    }
    if (name == "either") {
        return draft.select(call[0], call[1], call[2]);
    }
    return std::nullopt;
}

} // namespace kernlet::compiler::llvm
