#include "compiler/spirv/passes/reports.hpp"

#include "compiler/debugging.hpp"
#include "compiler/spirv/layout.hpp"
#include "compiler/spirv/passes/passes.hpp"

#include <algorithm>
#include <cstddef>

namespace kernlet::compiler::passes {
namespace {

using namespace spirv;
using execution::Fault;
using execution::Ring;

/// A kept fault has its kind in these lowest bits, and its site above them.
constexpr std::uint32_t kind_bits = 4;

void call(Builder& code, Operands function_and_arguments) {
    code.value(spv::OpFunctionCall, code.module.type(spv::OpTypeVoid),
               std::move(function_and_arguments));
}

/// The pointer to one word of a hidden buffer.
Id word_of(Builder& code, Id buffer, Id index) {
    Module& module = code.module;
    return code.value(spv::OpAccessChain,
                      module.pointer_type(spv::StorageClassStorageBuffer, module.uint_type()),
                      {buffer, module.constant(0), index});
}

void note_group_strides(const Module& module, Sites& sites) {
    Layouts layouts(module);
    for (const Instruction& each : module.globals) {
        if (each.op != spv::OpVariable || each[0] != spv::StorageClassWorkgroup) {
            continue;
        }
        Id type = module.pointee_of(each.result);
        for (std::uint64_t& stride : sites.group_strides[module.name(each.result)]) {
            stride = layouts.of(type).stride;
            type = stride != 0 ? module.part_of(type, 0) : type;
        }
    }
}

} // namespace

Id Channel::add_buffer(std::string name, std::uint32_t bytes) {
    return add_hidden_buffer(module, program, std::move(name), module.uint_type(), bytes / 4, true);
}

Id Channel::fault_field(Builder& code, std::size_t offset) {
    if (!sites.takes_bindings) {
        sites.takes_bindings = true;
        fault_ = add_buffer("kernlet_fault", sizeof(Fault));
    }
    return word_of(code, fault_, module.constant(offset / 4));
}

Id Channel::scope() {
    const bool vulkan_model = module.memory_model[1] == spv::MemoryModelVulkan;
    return module.constant(vulkan_model ? spv::ScopeQueueFamily : spv::ScopeDevice);
}

void Channel::fail_if(Builder& code, Id condition, execution::FaultKind kind, std::string text,
                      Index index) {
    const Id zero = module.constant(0);
    if (kept_ == 0) {
        for (Id* variable : {&kept_, &kept_index_.low, &kept_index_.high, &kept_index_.length}) {
            *variable = module.add_variable(spv::StorageClassPrivate, module.uint_type(), zero);
        }
    }
    const Id first = code.both(condition, code.test(spv::OpIEqual, {code.load(kept_), zero}));
    const auto keep = [&](Id variable, Id value) {
        if (value != 0) {
            const Id chosen = code.uint(spv::OpSelect, {first, value, code.load(variable)});
            code.add(spv::OpStore, {variable, chosen});
        }
    };
    const std::uint32_t site = sites.add(code.line, std::move(text));
    keep(kept_, module.constant(site << kind_bits | std::uint32_t(kind)));
    keep(kept_index_.low, index.low);
    keep(kept_index_.high, index.high);
    keep(kept_index_.length, index.length);
}

void Channel::write_fault_sender(Builder& code) {
    const Id zero = module.constant(0), relaxed = zero, kept = code.load(kept_);
    const Id end = code.begin_if(code.test(spv::OpINotEqual, {kept, zero}));
    // The record is across the bus, where an exchange from every thread would take seconds.
    const Id claim = fault_field(code, offsetof(Fault, kind));
    const Id seen = code.uint(spv::OpAtomicLoad, {claim, scope(), relaxed});
    const Id taken = code.begin_if(code.test(spv::OpIEqual, {seen, zero}));
    const Id kind = code.uint(spv::OpBitwiseAnd, {kept, module.constant((1 << kind_bits) - 1)});
    const Id old =
        code.uint(spv::OpAtomicCompareExchange, {claim, scope(), relaxed, relaxed, kind, zero});
    const Id lost = code.begin_if(code.test(spv::OpIEqual, {old, zero}));

    const auto put = [&](std::size_t offset, Id value) {
        code.add(spv::OpStore, {fault_field(code, offset), value});
    };
    put(offsetof(Fault, deed.site),
        code.uint(spv::OpShiftRightLogical, {kept, module.constant(kind_bits)}));
    const Id thread = code.load_builtin(spv::BuiltInGlobalInvocationId,
                                        module.vector_type(module.uint_type(), 3));
    for (std::size_t axis = 0; axis < 3; ++axis) {
        put(offsetof(Fault, deed.thread) + 4 * axis,
            code.uint(spv::OpCompositeExtract, {thread, literal(axis)}));
    }
    put(offsetof(Fault, index), code.load(kept_index_.low));
    put(offsetof(Fault, index) + 4, code.load(kept_index_.high));
    put(offsetof(Fault, length), code.load(kept_index_.length));
    for (const Id block : {lost, taken, end}) {
        code.go_on_at(block);
    }
}

void Channel::send_faults() {
    if (kept_ == 0) {
        return;
    }
    const Id sender = add_function(module, {}, [&](Builder& code) { write_fault_sender(code); });
    module.set_name(sender, reporting_function);
    before_entry(module, [](Builder&) {});
    rewrite(module, [&](Builder& code, Instruction& each) {
        // The checker on cpu reports when a barrier opens. What it saw may follow from this fault.
        if ((each.op == spv::OpControlBarrier && sites.checks.watched()) ||
            (each.op == spv::OpReturn && code.function.head.result == module.entry())) {
            call(code, {sender});
        }
        code.keep(std::move(each));
    });
}

/// Its parameters are a record without its sender.
void Channel::write_record_sender(Builder& code) {
    const Id tag = fault_field(code, offsetof(Fault, sender));
    if (!sites.prints) {
        sites.prints = true;
        ring_ = add_buffer("kernlet_ring", sizeof(Ring));
    }
    const auto& words = code.function.parameters;
    const Id relaxed = module.constant(0), length = module.constant(words.size() + 1);
    const Id used = word_of(code, ring_, module.constant(offsetof(Ring, used) / 4));
    const Id lost = word_of(code, ring_, module.constant(offsetof(Ring, lost) / 4));

    // A full ring's count must not go on rising, or it would wrap.
    const Id seen = code.uint(spv::OpAtomicLoad, {used, scope(), relaxed});
    const Id open = code.test(spv::OpULessThan, {seen, module.constant(Ring::capacity)});
    const Id first = code.uint(spv::OpAtomicIAdd, {used, scope(), relaxed, length});
    code.function.code.back().guard = open;
    const Id fits =
        code.both(open, code.test(spv::OpULessThanEqual, {code.uint(spv::OpIAdd, {first, length}),
                                                          module.constant(Ring::capacity)}));
    const Id full = code.test(spv::OpLogicalNot, {fits});
    code.uint(spv::OpAtomicIAdd, {lost, scope(), relaxed, module.constant(1)});
    code.function.code.back().guard = full;

    const Id end = code.begin_if(fits);
    const auto word = [&](std::size_t i) {
        const Id skipped = module.constant(offsetof(Ring, words) / 4 + i);
        return word_of(code, ring_, code.uint(spv::OpIAdd, {first, skipped}));
    };
    for (std::size_t i = 0; i < words.size(); ++i) {
        code.add(spv::OpStore, {word(i + 1), words[i].result});
    }
    // On cpu the atomic store orders them, and the checker would take a fence for the user's.
    if (target_ != Target::cpu) {
        code.add(spv::OpMemoryBarrier,
                 {scope(), module.constant(spv::MemorySemanticsAcquireReleaseMask |
                                           spv::MemorySemanticsUniformMemoryMask)});
    }
    code.add(spv::OpAtomicStore, {word(0), scope(), relaxed, code.load(tag)});
    code.go_on_at(end);
}

void Channel::print(Builder& code, PrintFormat format, Operands words) {
    words.insert(words.begin(), module.constant(sites.add(code.line, {}, std::move(format))));
    Id& sender = record_senders_[words.size()];
    if (sender == 0) {
        sender = add_function(module, Operands(words.size(), module.uint_type()),
                              [&](Builder& body) { write_record_sender(body); });
    }
    words.insert(words.begin(), sender);
    call(code, std::move(words));
}

void add_reports(Module& module, Program& program, Sites& sites, const Environment& environment) {
    Channel channel(module, program, sites, environment.target);
    if (sites.checks.any()) {
        check_accesses(channel);
    }
    lower_checks(channel);
    lower_printing(channel);
    if (environment.target == Target::spirv && program.has_matrices) {
        check_matrix_alignment(channel);
    }
    if (environment.driver == Driver::mesa_software) {
        report_cut_loops(channel);
    }
    channel.send_faults();
    if (sites.checks.watched()) {
        note_group_strides(module, sites);
    }
}

} // namespace kernlet::compiler::passes
