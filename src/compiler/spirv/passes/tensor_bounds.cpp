#include "compiler/debugging.hpp"
#include "compiler/spirv/layout.hpp"
#include "compiler/spirv/matrix_type.hpp"
#include "compiler/spirv/passes/matrices.hpp"
#include "core/execution.hpp"
#include "core/round_up.hpp"

namespace kernlet::compiler::passes {
namespace {

using namespace spirv;

void report_if(Builder& code, Id condition, execution::FaultKind kind, const std::string& name,
               Id index, Id length) {
    Module& module = code.module;
    code.value(spv::OpExtInst, module.type(spv::OpTypeVoid),
               {module.find_or_declare(spv::OpExtInstImport, 0, text_operands(check_set)),
                literal(std::uint32_t(kind)), condition,
                module.find_or_declare(spv::OpString, 0, text_operands(name)), index, length});
}

/// Arithmetic in 64 bits.
class Wide {
  public:
    explicit Wide(Builder& code)
        : code_(code), type_(code.module.type(spv::OpTypeInt, {literal(64), literal(0)})) {
        code.module.require(spv::CapabilityInt64);
    }

    Id number(std::uint64_t value) { return code_.module.constant(type_, value); }
    Id of(Id integer, bool is_signed = false) {
        return code_.module.definition(code_.module.type_of(integer))[0] == 64
                   ? code_.as(type_, integer)
                   : code_.value(is_signed ? spv::OpSConvert : spv::OpUConvert, type_, {integer});
    }
    Id operator()(spv::Op op, Id a, Id b) { return code_.value(op, type_, {a, b}); }
    Id choose(spv::Op test, Id a, Id b, Id if_true, Id if_false) {
        return code_.value(spv::OpSelect, type_, {code_.test(test, {a, b}), if_true, if_false});
    }
    Id least(Id a, Id b) { return choose(spv::OpULessThan, a, b, a, b); }
    /// `a - b`, or 0.
    Id less(Id a, Id b) { return (*this)(spv::OpISub, a, least(a, b)); }

  private:
    Builder& code_;
    Id type_;
};

} // namespace

void fit_tensor(Builder& code, Instruction& transfer, const Operands& path,
                TensorFields<Id>& layout, bool wraps, const Checks& checks) {
    Module& module = code.module;
    if (!module.global(path[0])) {
        throw module.error("on Vulkan, a tile cannot be moved through a variable pointer. Index "
                           "the array itself.");
    }
    if (transfer.op == spv::OpCooperativeMatrixLoadTensorNV &&
        module.storage_of(path[0]) == spv::StorageClassWorkgroup) {
        throw module.error(
            "on Vulkan, a tile cannot be loaded from a tensor in group memory, whose "
            "bounds NVIDIA's driver ignores. Use coopMatLoad, a buffer, or the "
            "device cuda.");
    }
    Layouts layouts(module);
    Wide wide(code);
    const Id zero = wide.number(0), one = wide.number(1);

    // The bytes from the pointer to the end of the innermost array, or 0 for a bad index.
    Id type = module.pointee_of(path[0]), room = zero, is_inside = 0;
    for (const Id index : std::span(path).subspan(1)) {
        const Instruction& composite = module.definition(type);
        if (composite.op == spv::OpTypeStruct) {
            type = composite[module.integer(index)];
            continue;
        }
        const Id length = composite.op == spv::OpTypeRuntimeArray
                              ? wide.of(code.uint(spv::OpArrayLength,
                                                  {path[0], literal(module.integer(path[1]))}))
                              : wide.number(layouts.of(type).parts);
        is_inside = code.both(is_inside, code.test(spv::OpULessThan, {wide.of(index), length}));
        room = wide(spv::OpIMul, wide(spv::OpISub, length, wide.of(index)),
                    wide.number(layouts.of(type).stride));
        room = code.value(spv::OpSelect, module.type_of(room), {is_inside, room, zero});
        type = composite[0];
    }
    const Id decode = TensorTransfer(transfer).decode;
    const auto& element =
        layouts.of(decode != 0 ? module.pointee_of(module.functions.at(decode).parameters[0].result)
                               : module.part_of(module.type_of(transfer[1]), 0));
    const Id length =
        wide(spv::OpUDiv, room, wide.number(round_up(element.size, element.alignment)));

    // The last element on each axis that the slice touches.
    const auto reach = [&](std::size_t axis) {
        Id end = wide.of(layout.size(axis));
        if (!wraps) {
            const Id past =
                wide(spv::OpIAdd, wide.of(layout.offset(axis), true), wide.of(layout.span(axis)));
            end = wide.least(end, wide.choose(spv::OpSLessThan, past, zero, zero, past));
        }
        const Id block = wide(spv::OpUDiv, wide.less(end, one), wide.of(layout.block(axis)));
        return wide.least(wide(spv::OpIMul, block, wide.of(layout.stride(axis))),
                          wide.number(1ULL << 32));
    };
    Id inner = zero;
    for (std::size_t axis = 1; axis < layout.axes; ++axis) {
        inner = wide(spv::OpIAdd, inner, reach(axis));
    }
    const Id last = wide(spv::OpIAdd, inner, reach(0));
    const Id is_past = code.test(spv::OpUGreaterThanEqual, {last, length});
    if (checks.bounds) {
        report_if(code, is_past, execution::FaultKind::bounds, AccessPaths::name_of(module, path),
                  last, length);
    }
    if (wraps) {
        transfer.guard = code.test(spv::OpLogicalNot, {is_past});
        return;
    }
    const auto narrow = [&](Id value) { return code.uint(spv::OpUConvert, {value}); };
    const Id stride = wide.of(layout.stride(0)),
             divisor = wide.choose(spv::OpIEqual, stride, zero, one, stride);
    const Id more = code.uint(
        spv::OpUDiv, {narrow(wide.less(length, wide(spv::OpIAdd, inner, one))), narrow(divisor)});
    const Id blocks = code.uint(spv::OpSelect, {code.test(spv::OpULessThan, {inner, length}),
                                                code.uint(spv::OpIAdd, {more, module.constant(1)}),
                                                module.constant(0)});
    layout.size(0) =
        code.uint(spv::OpSelect,
                  {is_past, code.uint(spv::OpIMul, {blocks, layout.block(0)}), layout.size(0)});
}

void check_tensor_elements(Module& module, const Checks& checks) {
    const Id flag = module.bool_type(),
             wide = module.type(spv::OpTypeInt, {literal(64), literal(0)});
    AccessPaths paths;
    std::vector<Instruction*> transfers;
    for (auto& [id, function] : module.functions) {
        for (Instruction& each : function.code) {
            paths.note(each);
            if (is_tensor_transfer(each.op)) {
                transfers.push_back(&each);
            }
        }
    }
    for (Instruction* each : transfers) {
        const std::string name = AccessPaths::name_of(module, paths.of((*each)[0]));
        each->operands.emplace_back(
            add_function(module, {flag, wide, wide, flag}, [&](Builder& code) {
                const auto given = [&](std::size_t i) {
                    return code.function.parameters[i].result;
                };
                code.line = each->line;
                if (checks.bounds) {
                    report_if(code, given(0), execution::FaultKind::bounds, name, given(1),
                              given(2));
                }
                if (checks.nan) {
                    report_if(code, given(3), execution::FaultKind::nan, name, given(1), given(2));
                }
            }));
    }
}

} // namespace kernlet::compiler::passes
