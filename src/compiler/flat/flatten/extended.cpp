// The instructions of GLSL.std.450.

#include "compiler/flat/flatten/flattener.hpp"

#include <algorithm>
#include <numbers>
#include <spirv/unified1/GLSL.std.450.h>

namespace kernlet::compiler::flat {
namespace {

/// Those that are one operation.
std::optional<Op> operation_of(std::uint32_t which) {
    switch (which) {
    case GLSLstd450Round:
    case GLSLstd450RoundEven: return Op::rint;
    case GLSLstd450Trunc: return Op::trunc;
    case GLSLstd450Floor: return Op::floor;
    case GLSLstd450Ceil: return Op::ceil;
    case GLSLstd450FAbs: return Op::absolute;
    case GLSLstd450Fma: return Op::fma;
    case GLSLstd450Sqrt: return Op::sqrt;
    case GLSLstd450InverseSqrt: return Op::rsqrt;
    default:
        static_assert(int(Op::log2) - int(Op::sin) == GLSLstd450Log2 - GLSLstd450Sin);
        return which >= GLSLstd450Sin && which <= GLSLstd450Log2
                   ? std::optional(Op(int(Op::sin) + which - GLSLstd450Sin))
                   : std::nullopt;
    }
}

Term signed_minimum(Term a, Term b) { return select(less_signed(a, b), a, b); }
Term signed_maximum(Term a, Term b) { return select(less_signed(a, b), b, a); }

/// Nothing if `which` is not computed component by component.
std::optional<Term> operate(std::uint32_t which, const Terms& x, Number result) {
    const Term a = x.front(), b = x[x.size() > 1 ? 1 : 0], c = x.back();
    if (which == GLSLstd450Pow && b.value == like(b, 2).value) {
        return a * a;
    }
    if (const auto op = operation_of(which)) {
        return a.builder->add(*op, a.type(), x);
    }
    const auto position = [&](Term bit) { return convert(result.stored(), bit, true); };
    switch (which) {
    case GLSLstd450SAbs: return select(is_negative(a), -a, a);
    case GLSLstd450FSign:
        return select(less(like(a, 0), a), like(a, 1), select(is_negative(a), like(a, -1), a));
    case GLSLstd450SSign: return signed_minimum(signed_maximum(a, like(a, -1)), like(a, 1));
    case GLSLstd450Fract: return a - apply(Op::floor, a);
    case GLSLstd450Radians: return a * (std::numbers::pi / 180);
    case GLSLstd450Degrees: return a * (180 / std::numbers::pi);
    case GLSLstd450FMin:
    case GLSLstd450NMin:
    case GLSLstd450UMin: return minimum(a, b);
    case GLSLstd450FMax:
    case GLSLstd450NMax:
    case GLSLstd450UMax: return maximum(a, b);
    case GLSLstd450SMin: return signed_minimum(a, b);
    case GLSLstd450SMax: return signed_maximum(a, b);
    case GLSLstd450FClamp:
    case GLSLstd450NClamp:
    case GLSLstd450UClamp: return clamp(a, b, c);
    case GLSLstd450SClamp: return signed_minimum(signed_maximum(a, b), c);
    case GLSLstd450FMix: return a * (1 - c) + b * c;
    case GLSLstd450Step: return select(less(b, a), like(a, 0), like(a, 1));
    case GLSLstd450SmoothStep: {
        const Term t = clamp((c - a) / (b - a), 0, 1);
        return t * t * (3 - 2 * t);
    }
    case GLSLstd450Ldexp: {
        const Term exponent = signed_minimum(signed_maximum(b, like(b, -4096)), like(b, 4096));
        return apply(Op::ldexp, a, convert(Type::u32, exponent));
    }
    case GLSLstd450FindILsb: return position(lowest_bit(a));
    case GLSLstd450FindUMsb: return position(highest_bit(a));
    case GLSLstd450FindSMsb: return position(highest_bit(select(is_negative(a), ~a, a)));
    default: return std::nullopt;
    }
}

bool reads_signs(std::uint32_t which) {
    return which == GLSLstd450SAbs || which == GLSLstd450SSign || which == GLSLstd450SMin ||
           which == GLSLstd450SMax || which == GLSLstd450SClamp || which == GLSLstd450Ldexp ||
           which == GLSLstd450FindSMsb;
}

/// `a * x + b * y`, where `b` may be empty.
Terms combine(const Terms& a, Term x, const Terms& b = {}, Term y = {}) {
    Terms result;
    for (std::size_t i = 0; i < a.size(); ++i) {
        result.push_back(b.empty() ? a[i] * x : a[i] * x + b[i] * y);
    }
    return result;
}

Term length(const Terms& x) { return x.size() == 1 ? absolute(x[0]) : apply(Op::sqrt, dot(x, x)); }

/// A square matrix without one column and one row.
Terms without(const Terms& matrix, std::size_t size, std::size_t column, std::size_t row) {
    Terms rest;
    for (std::size_t at = 0; at < matrix.size(); ++at) {
        if (at / size != column && at % size != row) {
            rest.push_back(matrix[at]);
        }
    }
    return rest;
}

Term determinant(const Terms& matrix, std::size_t size) {
    Term sum = matrix[0];
    for (std::size_t column = 0; size > 1 && column < size; ++column) {
        const Term term =
            matrix[column * size] * determinant(without(matrix, size, column, 0), size - 1);
        sum = column == 0 ? term : column % 2 == 0 ? sum + term : sum - term;
    }
    return sum;
}

Terms inverse(const Terms& matrix, std::size_t size) {
    const Term whole = determinant(matrix, size);
    Terms result;
    for (std::size_t at = 0; at < matrix.size(); ++at) {
        const Term minor = determinant(without(matrix, size, at % size, at / size), size - 1);
        result.push_back(((at % size + at / size) % 2 == 0 ? minor : -minor) / whole);
    }
    return result;
}

/// The functions of whole vectors and matrices; empty for any other.
Terms geometry(Flattener& self, const Instruction& each) {
    const auto operand = [&](std::size_t i) { return self.widened(each[2 + i]); };
    const auto columns = [&] { return self.layouts.of(self.module.type_of(each[2])).parts; };
    Terms a = operand(0);
    switch (each[1]) {
    case GLSLstd450Determinant: return {determinant(a, columns())};
    case GLSLstd450MatrixInverse: return inverse(a, columns());
    case GLSLstd450Length: return {length(a)};
    case GLSLstd450Distance:
        std::ranges::transform(a, operand(1), a.begin(), [](Term x, Term y) { return x - y; });
        return {length(a)};
    case GLSLstd450Normalize: return combine(a, apply(Op::rsqrt, dot(a, a)));
    case GLSLstd450Cross: {
        const Terms b = operand(1);
        return {a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]};
    }
    case GLSLstd450FaceForward:
        return combine(
            a, select(is_negative(dot(operand(2), operand(1))), like(a[0], 1), like(a[0], -1)));
    case GLSLstd450Reflect: return combine(a, like(a[0], 1), operand(1), -2 * dot(operand(1), a));
    case GLSLstd450Refract: {
        const Term eta = convert(a[0].type(), operand(2)[0]), cosine = dot(operand(1), a);
        const Term k = 1 - eta * eta * (1 - cosine * cosine);
        Terms result = combine(a, eta, operand(1), -(eta * cosine + apply(Op::sqrt, k)));
        for (Term& component : result) {
            component = select(is_negative(k), like(k, 0), component);
        }
        return result;
    }
    default: return {};
    }
}

/// modf and frexp, which give their second result in a struct or through a pointer.
void split(Flattener& self, const Instruction& each) {
    const bool modf = each[1] == GLSLstd450Modf || each[1] == GLSLstd450ModfStruct;
    const bool in_struct = each.operands.size() == 3;
    const Number number = self.number_in(each[2]);
    const Number second = self.number_of(in_struct ? self.module.part_of(each.type, 1)
                                                   : self.module.pointee_of(each[3]));
    Terms firsts, seconds;
    for (const Term& x : self.widened(each[2])) {
        firsts.push_back(number.narrow(apply(modf ? Op::fraction_of : Op::significand_of, x)));
        seconds.push_back(second.narrow(
            modf ? apply(Op::trunc, x)
                 : convert(second.stored(), self.code.add(Op::exponent_of, Type::u32, {x}), true)));
    }
    if (in_struct) {
        firsts.insert(firsts.end(), seconds.begin(), seconds.end());
    } else {
        self.store(self.pointer(each[3]), seconds, self.code.boolean(true));
    }
    self.define(each, firsts);
}

void pack_or_unpack(Flattener& self, const Instruction& each) {
    const std::uint32_t which = each[1];
    const bool packs = which <= GLSLstd450PackDouble2x32;
    const Id vector = packs ? self.module.type_of(each[2]) : each.type;
    const Number result = self.number_of(each.type);
    if (!self.number_of(vector).is_real()) {
        return self.define(
            each, self.reinterpret(self.scalars(each[2]), self.number_in(each[2]).bits, result));
    }
    const bool half = which == GLSLstd450PackHalf2x16 || which == GLSLstd450UnpackHalf2x16;
    const bool is_signed = which == GLSLstd450PackSnorm4x8 || which == GLSLstd450PackSnorm2x16 ||
                           which == GLSLstd450UnpackSnorm4x8 || which == GLSLstd450UnpackSnorm2x16;
    const Number part{half ? Number::Kind::real : Number::Kind::integer,
                      unsigned(32 / self.layouts.of(vector).parts)};
    const double most = (1U << (part.bits - unsigned{is_signed})) - 1;
    Terms parts = packs ? self.widened(each[2]) : self.reinterpret(self.scalars(each[2]), 32, part);
    for (Term& x : parts) {
        if (half) {
            x = packs ? part.narrow(x) : part.widen(x);
        } else if (packs) {
            const Term scaled = apply(Op::rint, clamp(x, is_signed ? -1 : 0, 1) * most);
            x = part.narrow(to_integer(Type::u32, scaled, true));
        } else {
            x = convert(Type::f32, part.widen(x, is_signed), true) / most;
            x = is_signed ? maximum(x, like(x, -1)) : x;
        }
    }
    self.define(each, packs ? self.reinterpret(parts, part.bits, result) : parts);
}

/// Beside tiles, `exp` and `exp2` are only as accurate as Vulkan asks, and as its drivers make
/// them. Attention would otherwise spend a sixth of its time on the last bits, and on subnormal
/// numbers.
bool has_quick_power(const Flattener& self, const Instruction& each) {
    return (each[1] == GLSLstd450Exp || each[1] == GLSLstd450Exp2) && self.target == Target::cuda &&
           self.language != Language::msl && !self.module.tile_layouts.empty() &&
           self.number_of(each.type).bits <= 32 &&
           !self.module.capabilities.contains(spv::CapabilityDenormPreserve);
}

} // namespace

bool flatten_extended(Flattener& self, const Instruction& each) {
    if (each.op != spv::OpExtInst) {
        return false;
    }
    if (const std::string set = self.module.set_of(each); set != "GLSL.std.450") {
        return set.starts_with("NonSemantic.");
    }
    const std::uint32_t which = each[1];
    if (which == GLSLstd450Modf || which == GLSLstd450ModfStruct || which == GLSLstd450Frexp ||
        which == GLSLstd450FrexpStruct) {
        split(self, each);
    } else if (which >= GLSLstd450PackSnorm4x8 && which <= GLSLstd450UnpackDouble2x32) {
        pack_or_unpack(self, each);
    } else if (self.is_fast(each)) {
        self.finish(each, {apply(which == GLSLstd450Exp2   ? Op::quick_exp2
                                 : which == GLSLstd450Log2 ? Op::quick_log2
                                 : which == GLSLstd450Sin  ? Op::quick_sin
                                                           : Op::quick_cos,
                                 self.widened(each[2])[0])});
    } else if (has_quick_power(self, each)) {
        map_components(self, each, 2, false, [&](const Terms& x) {
            return apply(Op::quick_exp2,
                         which == GLSLstd450Exp ? x[0] * std::numbers::log2e : x[0]);
        });
    } else if (Terms result = geometry(self, each); !result.empty()) {
        self.finish(each, std::move(result));
    } else {
        const Number number = self.number_of(each.type);
        map_components(self, each, 2, reads_signs(which), [&](const Terms& x) {
            const auto component = operate(which, x, number);
            return component ? *component : throw self.unsupported(each);
        });
    }
    return true;
}

} // namespace kernlet::compiler::flat
