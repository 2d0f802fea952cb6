// A Vulkan driver's own functions keep few of Metal's bounds, and none of its special values. So
// there the kernel gets a copy of the flat code that `cuda` and `cpu` run.

#include <spirv/unified1/GLSL.std.450.h>

#include "compiler/flat/library/math.hpp"
#include "compiler/read/llvm/importer.hpp"

namespace kernlet::compiler::llvm {
namespace {

using namespace spv;
using Flat = flat::Op;

/// For bools, integers and floats.
const std::unordered_map<Flat, std::array<Op, 3>> opcodes{
    {Flat::add, {OpNop, OpIAdd, OpFAdd}},
    {Flat::subtract, {OpNop, OpISub, OpFSub}},
    {Flat::multiply, {OpNop, OpIMul, OpFMul}},
    {Flat::rounded_product, {OpNop, OpNop, OpFMul}},
    {Flat::negate, {OpNop, OpNop, OpFNegate}},
    {Flat::bit_and, {OpLogicalAnd, OpBitwiseAnd}},
    {Flat::bit_or, {OpLogicalOr, OpBitwiseOr}},
    {Flat::bit_xor, {OpLogicalNotEqual, OpBitwiseXor}},
    {Flat::logical_not, {OpLogicalNot}},
    {Flat::shift_left, {OpNop, OpShiftLeftLogical}},
    {Flat::shift_right, {OpNop, OpShiftRightLogical}},
    {Flat::shift_right_signed, {OpNop, OpShiftRightArithmetic}},
    {Flat::equal, {OpLogicalEqual, OpIEqual, OpFOrdEqual}},
    {Flat::less, {OpNop, OpULessThan, OpFOrdLessThan}},
    {Flat::less_signed, {OpNop, OpSLessThan}},
    {Flat::bitcast, {OpNop, OpBitcast, OpBitcast}},
    {Flat::convert_signed, {OpNop, OpConvertSToF}}};

/// For integers and floats.
const std::unordered_map<Flat, std::array<GLSLstd450, 2>> extended_of{
    {Flat::minimum, {GLSLstd450UMin, GLSLstd450NMin}},
    {Flat::maximum, {GLSLstd450UMax, GLSLstd450NMax}},
    {Flat::absolute, {GLSLstd450Bad, GLSLstd450FAbs}},
    {Flat::trunc, {GLSLstd450Bad, GLSLstd450Trunc}},
    {Flat::quick_exp2, {GLSLstd450Bad, GLSLstd450Exp2}}};

class Writer {
  public:
    explicit Writer(Importer& self) : self_(self), draft_(self.draft) {}

    Id elementary(Flat op, const std::vector<Id>& arguments) {
        flat::Code code;
        flat::Builder builder(code);
        flat::Terms operands;
        for (const Id each : arguments) {
            operands.push_back(builder.add(
                {.op = Flat::argument,
                 .type = draft_[each].type == draft_.single ? flat::Type::f32 : flat::Type::u32,
                 .which = std::uint32_t(operands.size())}));
        }
        // Only a GPU's exp2 is as close as the library takes that of cuda to be.
        flat::Library library(is_software() ? Target::cpu : Target::cuda);
        builder.add(Flat::result, flat::Type::none, {flat::elementary(library, op, operands)});
        return inline_code(code, arguments).front();
    }

    Id fused(Id a, Id b, Id c) {
        if (!is_software()) {
            return function(GLSLstd450Fma, {a, b, c});
        }
        // That driver rounds the product.
        const Id type = self_.module.type(OpTypeFloat, {spirv::literal(64)});
        const auto wide = [&](Id value) { return draft_.pure(OpFConvert, type, {value}); };
        const Id sum = exact(OpFAdd, type, {exact(OpFMul, type, {wide(a), wide(b)}), wide(c)});
        return self_.convert_real(draft_[a].type, draft_.pure(OpFConvert, draft_.single, {sum}));
    }

    Id quotient(Id a, Id b) {
        const Id guess = exact(OpFDiv, draft_.single, {a, b});
        const bool is_power_of_two = draft_.known(b).value_or(1) % (1 << 23) == 0;
        return is_software() || is_power_of_two ? guess : refined(guess, b, a, reciprocal(b));
    }

    Id root(Id x) {
        const Id guess = function(GLSLstd450Sqrt, {x});
        const Id slope =
            exact(OpFMul, draft_.single, {function(GLSLstd450InverseSqrt, {x}), number(0.5)});
        return is_software() ? guess : refined(guess, guess, x, slope);
    }

  private:
    bool is_software() const { return self_.environment.driver == Driver::mesa_software; }
    Id number(float value) {
        return draft_.constant(draft_.single, std::bit_cast<std::uint32_t>(value));
    }
    Id reciprocal(Id x) { return exact(OpFDiv, draft_.single, {number(1), x}); }

    /// The driver may not rearrange it.
    Id kept(Id value) {
        self_.module.decorate(value, DecorationNoContraction);
        return value;
    }
    Id exact(Op op, Id type, spirv::Operands operands) {
        const Id value = draft_.pure(op, type, std::move(operands));
        return op >= OpFNegate && op <= OpFDiv ? kept(value) : value;
    }
    Id function(GLSLstd450 which, spirv::Operands operands) {
        const Id type = draft_[operands[0]].type;
        const Id value = self_.extended("GLSL.std.450", type, which, std::move(operands));
        return type == draft_.word ? value : kept(value);
    }

    /// A step of Newton's method towards `guess * factor == goal`. Special values stay as they are.
    Id refined(Id guess, Id factor, Id goal, Id slope) {
        const Id rest = fused(exact(OpFNegate, draft_.single, {guess}), factor, goal);
        const Id better = fused(rest, slope, guess);
        const Id change = exact(OpFSub, draft_.single, {better, guess});
        return draft_.select(
            exact(OpFOrdLessThan, draft_.boolean,
                  {function(GLSLstd450FAbs, {change}), function(GLSLstd450FAbs, {guess})}),
            better, guess);
    }

    Id type_of(flat::Type type) const {
        return type == flat::Type::f32   ? draft_.single
               : type == flat::Type::u32 ? draft_.word
                                         : draft_.boolean;
    }

    Id look_up(const std::string& table, Id index) {
        Id found = draft_.uint(0);
        for (std::uint32_t i = 0, word = 0;
             table.copy(reinterpret_cast<char*>(&word), 4, 4 * std::size_t{i}) == 4; ++i) {
            found = draft_.select(draft_.compare(OpIEqual, index, draft_.uint(i)),
                                  draft_.uint(word), found);
        }
        return found;
    }

    Id compute(const flat::Code& code, const flat::Node& node, const std::vector<Id>& x) {
        const Id from = draft_[x[0]].type;
        const std::size_t kind = from == draft_.boolean ? 0 : from == draft_.word ? 1 : 2;
        switch (node.op) {
        case Flat::select: return draft_.select(x[0], x[1], x[2]);
        case Flat::fused: return fused(x[0], x[1], x[2]);
        case Flat::divide: return quotient(x[0], x[1]);
        case Flat::sqrt: return root(x[0]);
        case Flat::quick_reciprocal: return reciprocal(x[0]);
        case Flat::load:
            return look_up(code.region_of(node).bytes.substr(node.access.offset), x[1]);
        case Flat::high_product: {
            const Id whole = draft_.apply(OpIMul, draft_.convert(draft_.wide, x[0]),
                                          draft_.convert(draft_.wide, x[1]));
            return draft_.convert(draft_.word, draft_.with(OpShiftRightLogical, whole, 32));
        }
        default: break;
        }
        if (extended_of.contains(node.op)) {
            return function(extended_of.at(node.op).at(kind - 1), {x.begin(), x.end()});
        }
        const Op op = opcodes.at(node.op)[kind];
        if (const Facts& product = draft_[x[0]];
            op == OpFAdd && code[node.in[0]].op == Flat::multiply) {
            return fused(product.operands[0], product.operands[1], x[1]);
        }
        return kind == 1 && node.type == flat::Type::u32
                   ? draft_.apply(op, x[0], x[1])
                   : exact(op, type_of(node.type), {x.begin(), x.end()});
    }

    std::vector<Id> call_if(const flat::Code& callee, const std::vector<Id>& guard_and_arguments) {
        std::vector<Id> results;
        for (const flat::Argument& each : callee.results) {
            results.push_back(draft_.new_variable(type_of(each.type)));
            draft_.add(OpStore, 0, {results.back(), draft_.constant(type_of(each.type), 0)});
        }
        const std::uint32_t before = draft_.current;
        draft_.branch(guard_and_arguments[0]);
        draft_.cut();
        for (std::size_t i = 0;
             const Id value : inline_code(callee, std::span(guard_and_arguments).subspan(1))) {
            draft_.add(OpStore, 0, {results[i++], value});
        }
        draft_.open(std::array{Draft::Way{before, 1}, Draft::Way{draft_.current}});
        std::ranges::transform(results, results.begin(), [&](Id each) { return recall(each); });
        return results;
    }

    Id recall(Id variable) {
        return draft_.recall(variable, draft_.anything(self_.module.pointee_of(variable)));
    }

    /// Each block of the code becomes one or more of the draft's. A parameter is a variable.
    std::vector<Id> inline_code(const flat::Code& code, std::span<const Id> arguments) {
        std::vector<std::vector<Id>> values(code.nodes.size());
        std::vector<Id> variables(code.nodes.size());
        const auto value_of = [&](flat::Value value) {
            const flat::Node& node = code[value];
            return node.op == Flat::constant   ? draft_.constant(type_of(node.type), node.bits)
                   : node.op == Flat::argument ? arguments[node.which]
                   : node.op == Flat::extract  ? values[node.in[0]][node.which]
                                               : values[value][0];
        };
        std::vector<std::vector<Draft::Way>> ways(code.blocks.size());
        std::vector<std::uint32_t> starts(code.blocks.size());
        for (flat::BlockId id = 0;; ++id) {
            const flat::Block& block = code.blocks[id];
            id == 0 ? void() : draft_.open(ways[id]);
            starts[id] = draft_.current;
            for (const flat::Value parameter : block.parameters) {
                values[parameter] = {recall(variables[parameter])};
            }
            for (const flat::Value value : block.nodes) {
                const flat::Node& node = code[value];
                std::vector<Id> x;
                std::ranges::transform(node.in, std::back_inserter(x), value_of);
                if (node.op == Flat::result) {
                    return x;
                }
                if (node.op != Flat::extract) {
                    values[value] = node.op == Flat::call ? call_if(*node.callee, x)
                                                          : std::vector{compute(code, node, x)};
                }
            }
            if (block.edges.size() == 2) {
                draft_.branch(value_of(block.condition));
            }
            for (std::uint32_t side = 0; const flat::Edge& edge : block.edges) {
                for (std::size_t i = 0;
                     const flat::Value parameter : code.blocks[edge.to].parameters) {
                    Id& variable = variables[parameter];
                    variable = variable != 0 ? variable
                                             : draft_.new_variable(type_of(code[parameter].type));
                    draft_.add(OpStore, 0, {variable, value_of(edge.arguments[i++])});
                }
                if (edge.to <= id) {
                    draft_.blocks[draft_.current].targets[side] = starts[edge.to];
                    draft_.blocks[starts[edge.to]].loop_end = draft_.current;
                }
                ways[edge.to].push_back({draft_.current, side++});
            }
        }
    }

    Importer& self_;
    Draft& draft_;
};

} // namespace

Id accurate_on_vulkan(Importer& self, flat::Op op, const std::vector<Id>& x) {
    Writer writer(self);
    return op == Flat::fused    ? writer.fused(x[0], x[1], x[2])
           : op == Flat::divide ? writer.quotient(x[0], x[1])
           : op == Flat::sqrt   ? writer.root(x[0])
                                : writer.elementary(op, x);
}

} // namespace kernlet::compiler::llvm
