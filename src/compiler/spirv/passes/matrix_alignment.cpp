#include "compiler/spirv/layout.hpp"
#include "compiler/spirv/matrix_type.hpp"
#include "compiler/spirv/passes/reports.hpp"
#include "compiler/spirv/tensor_transfer.hpp"

#include <fmt/format.h>

namespace kernlet::compiler::passes {
namespace {

using namespace spirv;

/// The sum of some products, of which only the remainder by `alignment` counts.
class Remainder {
  public:
    Remainder(Builder& code, std::uint32_t alignment)
        : code_(code), module_(code.module), alignment_(alignment) {}

    void add(std::uint64_t bytes) { known_ += bytes; }
    void add(Id count, std::uint64_t unit) {
        if (const auto bits = module_.constant_bits(count); bits || unit % alignment_ == 0) {
            return add(bits.value_or(0) * unit);
        }
        const Id word = module_.definition(module_.type_of(count))[0] == 32
                            ? count
                            : code_.uint(spv::OpUConvert, {count});
        const Id bytes = code_.uint(spv::OpIMul, {word, module_.constant(unit % alignment_)});
        unknown_ = unknown_ != 0 ? code_.uint(spv::OpIAdd, {unknown_, bytes}) : bytes;
    }

    /// A bool, or 0 if that is certain.
    Id is_zero() {
        if (unknown_ == 0 && known_ % alignment_ == 0) {
            return 0;
        }
        const Id zero = module_.constant(0);
        const Id sum = code_.uint(
            spv::OpIAdd, {unknown_ != 0 ? unknown_ : zero, module_.constant(known_ % alignment_)});
        return code_.test(
            spv::OpIEqual,
            {code_.uint(spv::OpBitwiseAnd, {sum, module_.constant(alignment_ - 1)}), zero});
    }

  private:
    Builder& code_;
    Module& module_;
    std::uint32_t alignment_;
    std::uint64_t known_ = 0;
    Id unknown_ = 0;
};

} // namespace

void check_matrix_alignment(Channel& channel) {
    Module& module = channel.module;
    Layouts layouts(module);
    AccessPaths paths;
    rewrite(module, [&](Builder& code, Instruction& each) {
        paths.note(each);
        if (!is_matrix_transfer(each.op) && !is_tensor_transfer(each.op)) {
            return code.keep(std::move(each));
        }
        // A tensor may have any strides.
        std::uint32_t alignment = 16;
        Id line_stride = module.constant(0);
        if (is_matrix_transfer(each.op)) {
            const MatrixTransfer transfer(module, each);
            alignment = std::min(16U, transfer.line_length() *
                                          module.definition(transfer.matrix.element)[0] / 8);
            line_stride = transfer.stride;
        }
        const std::uint64_t unit = layouts.of(module.pointee_of(each[0])).size;
        const Operands path = paths.of(each[0]);
        if (!module.global(path[0]) && unit % alignment != 0) {
            throw module.error(fmt::format(
                "Vulkan needs a cooperative matrix to start at a multiple of {} bytes, which a "
                "variable pointer to {} bytes does not promise. Index the array itself.",
                alignment, unit));
        }
        Remainder start(code, alignment), stride(code, alignment);
        Id type = module.pointee_of(path[0]);
        for (const Id index : std::span(path).subspan(1)) {
            const bool is_struct = module.definition(type).op == spv::OpTypeStruct;
            const std::uint32_t member = is_struct ? module.integer(index) : 0;
            is_struct ? start.add(layouts.of(type).offsets[member])
                      : start.add(index, layouts.of(type).stride);
            type = module.part_of(type, member);
        }
        stride.add(line_stride, unit);
        const Id starts_well = start.is_zero();
        if (const Id aligned = code.both(starts_well, stride.is_zero())) {
            channel.fail_if(code, code.both(each.guard, code.test(spv::OpLogicalNot, {aligned})),
                            execution::FaultKind::alignment, AccessPaths::name_of(module, path),
                            {.length = module.constant(alignment)});
            each.guard = code.both(each.guard, aligned);
        }
        code.keep(std::move(each));
    });
}

} // namespace kernlet::compiler::passes
