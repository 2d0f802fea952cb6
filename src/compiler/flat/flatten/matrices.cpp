// Cooperative matrices: which elements a thread holds, and their loads, stores and products.
//
// On cpu, element `i` of all threads is a vector, and those vectors in order are the matrix by
// rows. On cuda a matrix is cut into tiles of 8 x 8, as PTX's `mma` wants them. Of each tile, lane
// `l` has two neighbours: in row `l / 4` of A or C, or in that column of B, those from `l % 4 * 2`
// on.

#include "compiler/flat/flatten/flattener.hpp"
#include "compiler/spirv/matrix_type.hpp"

#include <algorithm>
#include <numeric>

namespace kernlet::compiler::flat {
namespace {

using spirv::MatrixType;

constexpr std::uint32_t side = 8;

bool is_right(const MatrixType& matrix) {
    return matrix.use == spv::CooperativeMatrixUseMatrixBKHR;
}

class Mover {
  public:
    Mover(Flattener& self, const Instruction& each)
        : self_(self), code_(self.code), transfer_(self.module, each), matrix_(transfer_.matrix),
          number_(self.number_of(matrix_.element)), bytes_(number_.bits / 8),
          start_(self.pointer(each[0])), lane_(own_lane(code_)) {
        const std::uint64_t unit = self.layouts.of(start_.type).size;
        pitch_ = convert(Type::u32, self.scalar(transfer_.stride)) * code_.uint(unit);
        start_.alignment = std::gcd(start_.alignment, unit);
    }

    Terms load(Term guard) {
        const bool in_group =
            start_.region < Pointer::zeros && start_.storage == spv::StorageClassWorkgroup;
        if (self_.target != Target::cuda || !in_group || bytes_ != 2 || matrix_.share() < 4) {
            return move(Op::load, guard, {});
        }
        const Term aligned = std::gcd(start_.alignment, start_.offset) % 16 == 0
                                 ? code_.boolean(true)
                                 : is_zero(((start_.index * code_.uint(start_.stride) +
                                             start_.inner + code_.uint(start_.offset)) |
                                            pitch_) &
                                           15);
        Terms values = load_tiles(guard & aligned);
        for (std::size_t i = 0; const Term& other : move(Op::load, guard & !aligned, {})) {
            values[i] = values[i] | other;
            ++i;
        }
        return values;
    }

    /// Element by element, or in pairs.
    Terms move(Op op, Term guard, const Terms& stored) {
        const bool cuda = self_.target == Target::cuda;
        const std::uint32_t run = cuda && pairs_lie_along() ? 2 : 1;
        const Term major = lane_ / 4, minor = (lane_ & 3) * 2,
                   columns = code_.uint(matrix_.columns);
        const Pointer own = !cuda ? moved(start_, lane_ / columns, lane_ & (columns - 1))
                            : is_right(matrix_) ? moved(start_, minor, major)
                                                : moved(start_, major, minor);
        Terms loaded;
        for (std::uint32_t i = 0; i < matrix_.share(); i += run) {
            const Term second = code_.uint(i % 2), zero = code_.uint(0);
            Pointer at = !cuda ? moved(own, code_.uint(i * subgroup_size) / columns, zero)
                         : is_right(matrix_) ? moved(at_tile(own, code_.uint(i / 2)), second, zero)
                                             : moved(at_tile(own, code_.uint(i / 2)), zero, second);
            at.alignment = std::gcd(at.alignment, run * bytes_);
            const Terms operands = op == Op::store ? Terms(&stored[i], &stored[i] + run) : Terms();
            std::ranges::copy(self_.access(op, at, guard, number_, run, operands),
                              std::back_inserter(loaded));
        }
        return loaded;
    }

  private:
    bool pairs_lie_along() const { return transfer_.by_rows != is_right(matrix_); }

    Pointer moved(Pointer at, Term rows, Term columns) {
        const Term lines = transfer_.by_rows ? rows : columns,
                   within = transfer_.by_rows ? columns : rows;
        for (const Term bytes : {lines * pitch_, within * bytes_}) {
            if (const auto known = bytes.constant()) {
                at.offset += *known;
            } else {
                at.inner = at.inner + bytes;
            }
        }
        return at;
    }

    /// Tiles are numbered down each column first.
    Pointer at_tile(const Pointer& from, Term tile) {
        const Term down = code_.uint(matrix_.rows / side);
        return moved(from, (tile & (down - 1)) * side, tile / down * side);
    }

    /// Up to four tiles at once, for which each lane names one line of 16 bytes.
    Terms load_tiles(Term guard) {
        const std::uint32_t tiles = matrix_.share() / 2, count = std::min(tiles, 4U);
        const Term line = lane_ & (side - 1), zero = code_.uint(0);
        const Pointer first =
            transfer_.by_rows ? moved(start_, line, zero) : moved(start_, zero, line);
        Terms values;
        for (std::uint32_t tile = 0; tile < tiles; tile += count) {
            const Pointer at = at_tile(first, (lane_ / side & (count - 1)) + tile);
            for (const Term& pair :
                 self_.access(pairs_lie_along() ? Op::load_tiles : Op::load_tiles_turned, at, guard,
                              {}, count)) {
                values.insert(values.end(), {pair & 0xffff, pair >> 16});
            }
        }
        return values;
    }

    Flattener& self_;
    Builder& code_;
    const spirv::MatrixTransfer transfer_;
    const MatrixType& matrix_;
    Number number_;
    std::uint32_t bytes_;
    Pointer start_;
    Term lane_, pitch_;
};

/// A matrix's elements in one thread.
struct Fragment {
    Fragment(Flattener& self, Id value)
        : type(self.module, self.module.type_of(value)), number(self.number_in(value)),
          values(self.scalars(value)) {}

    /// On cuda. Outside the matrix they are zeros.
    Terms pair(std::uint32_t row, std::uint32_t column) const {
        if (row >= type.rows || column >= type.columns) {
            return Terms(2, like(values[0], 0));
        }
        return {values[position(row, column)], values[position(row, column) + 1]};
    }
    void set_pair(std::uint32_t row, std::uint32_t column, Term first, Term second) {
        if (row < type.rows) {
            values[position(row, column)] = first;
            values[position(row, column) + 1] = second;
        }
    }
    std::size_t position(std::uint32_t row, std::uint32_t column) const {
        return std::size_t{2} * (column / side * (type.rows / side) + row / side);
    }

    /// Appends a register's worth, from this tile on along k. Which steps along k share a register
    /// does not matter, as long as A and B agree.
    void add_register(Terms& to, std::uint32_t row, std::uint32_t column) const {
        Terms parts = pair(row, column);
        if (number.bits == 32) {
            return void(std::ranges::copy(parts, std::back_inserter(to)));
        }
        if (number.bits == 8) {
            std::ranges::copy(is_right(type) ? pair(row + side, column) : pair(row, column + side),
                              std::back_inserter(parts));
        }
        to.push_back(parts[0]);
        for (std::size_t i = 1; i < parts.size(); ++i) {
            to.back() = to.back() | parts[i] << double(i * number.bits);
        }
    }

    MatrixType type;
    Number number;
    Terms values;
};

Terms call_together(Op op, const Terms& operands, std::size_t count) {
    return operands[0].builder->add_several({.op = op,
                                             .type = operands.back().type(),
                                             .in = values_of(operands),

                                             .count = std::uint32_t(count)});
}

Terms multiply_on_cpu(const Fragment& a, const Fragment& b, const Fragment& c, bool is_signed) {
    Builder& code = *c.values[0].builder;
    Terms operands{code.uint(c.type.rows), code.uint(c.type.columns), code.uint(a.type.columns)};
    for (const Fragment* each : {&a, &b, &c}) {
        for (const Term& value : each->values) {
            operands.push_back(each->number.widen(value, is_signed));
        }
    }
    Terms sums = call_together(Op::matrix_product, operands, c.values.size());
    for (Term& sum : sums) {
        sum = c.number.narrow(sum);
    }
    return sums;
}

/// In blocks of 16 x 8 results, by two registers' worth of k.
Terms multiply_on_cuda(const Fragment& a, const Fragment& b, Fragment c, bool is_signed) {
    const Op op = a.number.bits == 32  ? Op::matrix_f32
                  : a.number.bits == 8 ? (is_signed ? Op::matrix_s8 : Op::matrix_u8)
                  : a.number.kind == Number::Kind::brain ? Op::matrix_bf16
                  : c.number.bits == 16                  ? Op::matrix_f16_short
                                                         : Op::matrix_f16;
    const std::uint32_t half = a.number.bits == 8 ? 2 * side : side;
    for (std::uint32_t k = 0; k < a.type.columns; k += 2 * half) {
        for (std::uint32_t column = 0; column < c.type.columns; column += side) {
            Terms operands;
            for (const std::uint32_t step : {k, k + half}) {
                a.add_register(operands, 0, step);
                a.add_register(operands, side, step);
            }
            b.add_register(operands, k, column);
            b.add_register(operands, k + half, column);
            c.add_register(operands, 0, column);
            c.add_register(operands, side, column);
            Terms sums = call_together(op, operands, c.number.bits / 8);
            if (c.number.bits == 16) {
                sums = {sums[0] & 0xffff, sums[0] >> 16, sums[1] & 0xffff, sums[1] >> 16};
            }
            c.set_pair(0, column, sums[0], sums[1]);
            c.set_pair(side, column, sums[2], sums[3]);
        }
    }
    return c.values;
}

Terms multiply_tiles(Flattener& self, const Fragment& a, const Fragment& b, const Fragment& c,
                     bool is_signed, bool is_relaxed) {
    const auto tile = [&](const Fragment& each) {
        return Tile{*each.type.layout, each.number, is_signed, is_relaxed};
    };
    Node node{.op = Op::tile_product,
              .type = c.number.stored(),
              .which = self.list_tiles({tile(a), tile(b), tile(c)}),
              .count = std::uint32_t(c.values.size())};
    for (const Fragment* each : {&a, &b, &c}) {
        std::ranges::copy(values_of(each->values), std::back_inserter(node.in));
    }
    return self.code.add_several(std::move(node));
}

Term saturating_sum(Term a, Term b, bool is_signed) {
    const Term sum = a + b;
    return is_signed ? select(is_negative((sum ^ a) & (sum ^ b)), (a >> 31) + 0x7fffffff, sum)
                     : select(less(sum, a), like(a, -1), sum);
}

Terms multiply(Flattener& self, const Instruction& each) {
    const std::uint32_t flags = each.operands.size() > 3 ? each[3] : 0;
    const bool is_signed = flags & spv::CooperativeMatrixOperandsMatrixASignedComponentsKHRMask;
    const Fragment a(self, each[0]), b(self, each[1]), c(self, each[2]);
    const bool saturates = (flags & spv::CooperativeMatrixOperandsSaturatingAccumulationKHRMask) &&
                           !c.number.is_real();
    Fragment start = c;
    if (saturates) {
        start.values = self.zeros(each.type);
    }
    Terms sums = c.type.is_tile() ? multiply_tiles(self, a, b, start, is_signed, self.is_fast(each))
                 : self.target == Target::cuda ? multiply_on_cuda(a, b, start, is_signed)
                                               : multiply_on_cpu(a, b, start, is_signed);
    for (std::size_t i = 0; saturates && i < sums.size(); ++i) {
        sums[i] = saturating_sum(c.values[i], sums[i], is_signed);
    }
    return sums;
}

} // namespace

bool flatten_matrix(Flattener& self, const Instruction& each) {
    switch (each.op) {
    case spv::OpCooperativeMatrixLoadKHR:
        self.define(each, Mover(self, each).load(self.guard_of(each)));
        break;
    case spv::OpCooperativeMatrixStoreKHR:
        Mover(self, each).move(Op::store, self.guard_of(each), self.scalars(each[1]));
        break;
    case spv::OpCooperativeMatrixMulAddKHR: self.define(each, multiply(self, each)); break;
    default: return false;
    }
    return true;
}

} // namespace kernlet::compiler::flat
