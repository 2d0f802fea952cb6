#include "compiler/spirv/builder.hpp"
#include "compiler/spirv/layout.hpp"
#include "compiler/spirv/matrix_type.hpp"
#include "compiler/spirv/passes/matrices.hpp"

#include <algorithm>

namespace kernlet::compiler::passes {
namespace {

using namespace spirv;

/// The guard of one load or store. With constant sizes it is one comparison, which compilers often
/// prove.
class Guard {
  public:
    explicit Guard(Builder& code) : code_(code), module_(code.module), one_(module_.constant(1)) {}

    /// `path` is a variable, and the indices that lead from it to the matrix's first element.
    Id of(const Operands& path, const MatrixTransfer& transfer) {
        // The innermost array has `length` elements, and with those that follow it, `total`.
        Id type = module_.pointee_of(path[0]), length = one_, total = one_;
        Id index = module_.constant(0);
        for (std::size_t i = 1; i < path.size(); ++i) {
            require_below(index, length);
            const Instruction& composite = module_.definition(type);
            if (composite.op == spv::OpTypeStruct) {
                type = composite[module_.integer(path[i])];
                length = total = one_;
                index = module_.constant(0);
                continue;
            }
            length =
                composite.op == spv::OpTypeRuntimeArray
                    ? code_.uint(spv::OpArrayLength, {path[0], literal(module_.integer(path[1]))})
                    : module_.constant(composite.op == spv::OpTypeArray
                                           ? module_.integer(composite[1])
                                           : composite[1]);
            total = arithmetic(spv::OpIMul, arithmetic(spv::OpISub, total, index), length);
            index = word(path[i]);
            type = composite[0];
        }

        const Id reach = reach_of(transfer, Layouts(module_).of(type).size);
        const auto known_total = module_.constant_bits(total),
                   known_reach = module_.constant_bits(reach);
        if (known_total && known_reach && total == length) {
            require_below(index,
                          module_.constant(*known_total - std::min(*known_reach, *known_total)));
        } else {
            require_below(index, length);
            require_below(reach, arithmetic(spv::OpISub, total, index));
        }
        return inside_;
    }

  private:
    /// From the first element of the array that the matrix touches to the last.
    Id reach_of(const MatrixTransfer& transfer, std::uint64_t unit) {
        const std::uint64_t line =
            transfer.line_length() * module_.definition(transfer.matrix.element)[0] / 8;
        const Id stride = word(transfer.stride);
        // Then the bytes that it spans can be counted in 32 bits.
        require_below(stride, module_.constant(~0U / (transfer.lines() * unit)));
        return arithmetic(spv::OpIAdd,
                          arithmetic(spv::OpIMul, stride, module_.constant(transfer.lines() - 1)),
                          module_.constant((line - 1) / unit));
    }

    Id arithmetic(spv::Op op, Id a, Id b) {
        const auto x = module_.constant_bits(a), y = module_.constant_bits(b);
        if (x && y) {
            return module_.constant(op == spv::OpIMul   ? *x * *y
                                    : op == spv::OpIAdd ? *x + *y
                                                        : *x - *y);
        }
        return op == spv::OpIMul && a == one_ ? b : code_.uint(op, {a, b});
    }

    /// An integer of any type as a uint32. A negative one becomes large.
    Id word(Id integer) {
        const Instruction& type = module_.definition(module_.type_of(integer));
        if (type[0] == 32) {
            const auto known = module_.constant_bits(integer);
            return known ? module_.constant(*known) : code_.as(module_.uint_type(), integer);
        }
        if (type[0] == 64) {
            require_below(integer, module_.constant(type.result, ~0U));
        }
        return code_.uint(type[1] ? spv::OpSConvert : spv::OpUConvert, {integer});
    }

    void require_below(Id a, Id b) {
        const auto x = module_.constant_bits(a), y = module_.constant_bits(b);
        if (!x || !y || *x >= *y) {
            inside_ = code_.both(inside_, code_.test(spv::OpULessThan, {a, b}));
        }
    }

    Builder& code_;
    Module& module_;
    Id one_;
    Id inside_ = 0;
};

} // namespace

void check_matrix_bounds(Module& module) {
    AccessPaths paths;
    rewrite(module, [&](Builder& code, Instruction& each) {
        paths.note(each);
        if (is_matrix_transfer(each.op)) {
            // Through a variable pointer, cuda and cpu check each element by itself.
            const MatrixTransfer transfer(module, each);
            if (const Operands path = paths.of(each[0]); module.global(path[0])) {
                each.guard = Guard(code).of(path, transfer);
            }
        }
        code.keep(std::move(each));
    });
}

} // namespace kernlet::compiler::passes
