// The checks "bounds" and "nan".

#include "compiler/debugging.hpp"
#include "compiler/spirv/layout.hpp"
#include "compiler/spirv/passes/passes.hpp"
#include "compiler/spirv/passes/reports.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace kernlet::compiler::passes {
namespace {

using namespace spirv;
using execution::FaultKind;

/// A store of more numbers than this at once is not searched for a NaN.
constexpr std::uint64_t most_stored_numbers = 1024;

Channel::Index as_words(Builder& code, Id index, Id length) {
    Module& module = code.module;
    const Instruction& type = module.definition(module.type_of(index));
    if (type[0] == 64) {
        const Id high =
            code.value(spv::OpShiftRightLogical, type.result, {index, module.constant(32)});
        return {code.uint(spv::OpUConvert, {index}), code.uint(spv::OpUConvert, {high}),
                code.uint(spv::OpUConvert, {length})};
    }
    const Id low = code.as(module.uint_type(), index);
    const Id sign =
        type[1] != 0 ? code.uint(spv::OpShiftRightArithmetic, {low, module.constant(31)}) : 0;
    return {low, sign, length};
}

class AccessChecker {
  public:
    AccessChecker(Channel& channel, const Checks& checks)
        : channel_(channel), module_(channel.module), layouts_(module_), checks_(checks),
          chosen_reads_(checks.bounds ? sink_chosen_reads(module_) : ChosenReads()),
          wanted_(checks_.bounds ? is_wanted_thread(module_) : 0) {}

    void visit(Builder& code, Instruction& each) {
        if (each.op == spv::OpRawAccessChainNV) {
            definitions_[each.result] = {spv::OpCopyObject, each.type, each.result, {each[0]}};
        } else if (is_access_chain(each.op) || each.op == spv::OpCopyObject ||
                   each.op == spv::OpLogicalAnd || each.op == spv::OpULessThan) {
            definitions_[each.result] = each;
        } else if (each.op == spv::OpVectorExtractDynamic) {
            check_indices(code, each.guard, {module_.name(each[0])}, 0);
        } else if ((each.op == spv::OpLoad || each.op == spv::OpStore ||
                    each.op == spv::OpCopyMemory || is_atomic(each.op)) &&
                   module_.storage_of(each[0]) != spv::StorageClassImage) {
            check_access(code, each);
        }
        code.keep(std::move(each));
    }

  private:
    /// How a pointer was made, as the user might write it.
    struct Path {
        std::string name;
        /// Each index on the way, with the name of what it indexes.
        std::vector<std::pair<Id, std::string>> indices{};

        const std::string& variable() const { return indices.empty() ? name : indices[0].second; }
    };

    Path path_of(Id pointer) const {
        const auto found = definitions_.find(pointer);
        if (found == definitions_.end()) {
            return {module_.name(pointer)};
        }
        const Instruction& chain = found->second;
        Path path = path_of(chain[0]);
        Id type = module_.pointee_of(chain[0]);
        for (const Id index : std::span(chain.operands).subspan(1)) {
            const auto known = module_.constant_bits(index);
            if (module_.definition(type).op == spv::OpTypeStruct) {
                const std::string member = module_.name(type, known.value_or(0));
                path.name += path.name.empty() || member.empty() ? member : '.' + member;
            } else {
                path.indices.emplace_back(index, path.name);
                path.name += path.name.empty() ? "" : known ? fmt::format("[{}]", *known) : "[...]";
            }
            type = module_.part_of(type, known.value_or(0));
        }
        return path;
    }

    /// A bool, or 0 for a value that is always used.
    Id is_chosen(Builder& code, Id loaded) const {
        const auto found = chosen_reads_.find(loaded);
        if (found == chosen_reads_.end()) {
            return 0;
        }
        const auto [condition, value] = found->second;
        return value ? condition : code.test(spv::OpLogicalNot, {condition});
    }

    void check_access(Builder& code, Instruction& each) {
        const auto storage = module_.storage_of(each[0]);
        const bool in_buffer = storage == spv::StorageClassStorageBuffer ||
                               storage == spv::StorageClassUniform ||
                               storage == spv::StorageClassPhysicalStorageBuffer ||
                               storage == spv::StorageClassPushConstant;
        const Path path = path_of(each[0]);
        const Id chosen = is_chosen(code, each.result);
        if (checks_.bounds && each.guard != 0) {
            check_indices(code, each.guard, path,
                          code.both(chosen, in_buffer ? code.load(wanted_) : 0));
        }
        each.guard = code.both(each.guard, chosen);
        if (!checks_.nan || !in_buffer) {
            return;
        }
        const Id stored = each.op == spv::OpStore                           ? each[1]
                          : each.op == spv::OpCopyMemory                    ? code.load(each[1])
                          : is_atomic(each.op) && each.operands.size() == 4 ? each[3]
                                                                            : 0;
        if (const Id found = stored != 0 ? holds_nan(code, stored) : 0) {
            channel_.fail_if(code, code.both(each.guard, found), FaultKind::nan, path.variable());
        }
    }

    /// The comparisons of an index with a length that a guard is made of, the outermost first.
    void find_tests(Id guard, std::vector<const Instruction*>& tests) const {
        const auto found = definitions_.find(guard);
        if (found != definitions_.end() && found->second.op == spv::OpLogicalAnd) {
            find_tests(found->second[0], tests);
            find_tests(found->second[1], tests);
        } else if (found != definitions_.end() && found->second.op == spv::OpULessThan) {
            tests.push_back(&found->second);
        }
    }

    /// A bad index is a fault only where `counts` holds, unless that is 0.
    void check_indices(Builder& code, Id guard, const Path& path, Id counts) {
        std::vector<const Instruction*> tests;
        find_tests(checks_.bounds ? guard : 0, tests);
        auto next = path.indices.begin();
        for (const Instruction* test : tests) {
            const Id index = (*test)[0];
            const auto step = std::ranges::find(next, path.indices.end(), index,
                                                &std::pair<Id, std::string>::first);
            const bool named = step != path.indices.end();
            next = named ? step + 1 : next;
            const Id outside = code.test(spv::OpLogicalNot, {test->result});
            channel_.fail_if(code, code.both(outside, counts), FaultKind::bounds,
                             named ? step->second : path.variable(),
                             as_words(code, index, (*test)[1]));
        }
    }

    /// A bool, or 0 for a value with no float in it.
    Id holds_nan(Builder& code, Id value) {
        const Instruction& type = module_.definition(module_.type_of(value));
        if (type.op == spv::OpTypeFloat) {
            return type[0] == 64 ? code.test(spv::OpIsNan, {value}) : is_nan(code, value, type[0]);
        }
        const Layouts::Layout& layout = layouts_.of(type.result);
        Id found = 0;
        for (std::uint32_t i = 0; i < layout.parts && layout.scalars <= most_stored_numbers; ++i) {
            const Id part = code.value(spv::OpCompositeExtract, module_.part_of(type.result, i),
                                       {value, literal(i)});
            const Id here = holds_nan(code, part);
            found = found && here ? code.test(spv::OpLogicalOr, {found, here}) : found | here;
        }
        return found;
    }

    /// By its bits, since a Vulkan driver may assume that no float is a NaN.
    Id is_nan(Builder& code, Id value, std::uint32_t width) {
        if (width != 32) {
            value =
                code.value(spv::OpFConvert, module_.type(spv::OpTypeFloat, {literal(32)}), {value});
        }
        const Id magnitude = code.uint(
            spv::OpBitwiseAnd, {code.as(module_.uint_type(), value), module_.constant(0x7fffffff)});
        return code.test(spv::OpUGreaterThan, {magnitude, module_.constant(0x7f800000)});
    }

    Channel& channel_;
    Module& module_;
    Layouts layouts_;
    const Checks checks_;
    const ChosenReads chosen_reads_;
    Id wanted_;
    std::unordered_map<Id, Instruction> definitions_;
};

} // namespace

void add_check(Builder& code, FaultKind kind, Id failed, std::string_view text, Id index,
               Id length) {
    Module& module = code.module;
    code.value(spv::OpExtInst, module.type(spv::OpTypeVoid),
               {module.find_or_declare(spv::OpExtInstImport, 0, text_operands(check_set)),
                literal(std::uint32_t(kind)), failed,
                module.find_or_declare(spv::OpString, 0, text_operands(text)), index, length});
}

void lower_checks(Channel& channel) {
    Module& module = channel.module;
    const auto is_the_set = [](const Instruction& each) {
        return each.op == spv::OpExtInstImport && each.text(0) == check_set;
    };
    if (std::ranges::none_of(module.globals, is_the_set)) {
        return;
    }
    const bool has_surplus =
        channel.sites.checks.undefined ||
        (channel.sites.checks.bounds && channel.program.language != Language::msl);
    channel.program.reads_wanted |= has_surplus;
    const Id wanted = has_surplus ? is_wanted_thread(module) : 0;
    rewrite(module, [&](Builder& code, Instruction& each) {
        if (each.op != spv::OpExtInst || !is_the_set(module.definition(each[0]))) {
            return code.keep(std::move(each));
        }
        // A file of SPIR-V may have them too.
        const auto is_a = [&](std::size_t i, spv::Op op) {
            const Instruction* type = module.global(module.type_of(each[i]));
            return type && type->op == op;
        };
        const Instruction* text = each.operands.size() == 6 ? module.global(each[3]) : nullptr;
        const auto kind = FaultKind(each[1]);
        if (!text || text->op != spv::OpString || !is_a(2, spv::OpTypeBool) ||
            !is_a(4, spv::OpTypeInt) || !is_a(5, spv::OpTypeInt) ||
            (kind != FaultKind::bounds && kind != FaultKind::alignment &&
             kind != FaultKind::assertion && kind != FaultKind::nan && kind != FaultKind::address &&
             kind != FaultKind::undefined)) {
            throw module.error(fmt::format("an instruction of {} is malformed", check_set));
        }
        // As with a binding, a surplus thread may reach past a buffer's end, and divide by the zero
        // there.
        const bool is_excused = kind == FaultKind::address || kind == FaultKind::undefined;
        const Id counts = is_excused && wanted != 0 ? code.load(wanted) : 0;
        channel.fail_if(code, code.both(each[2], counts), kind, text->text(0),
                        as_words(code, each[4], each[5]));
    });
    std::erase_if(module.globals, is_the_set);
    module.index_globals();
}

void check_accesses(Channel& channel) {
    Checks checks = channel.sites.checks;
    // MSL has instructions of `check_set` for that.
    checks.bounds &= channel.program.language != Language::msl;
    channel.program.reads_wanted |= checks.bounds;
    AccessChecker checker(channel, checks);
    rewrite(channel.module, [&](Builder& code, Instruction& each) { checker.visit(code, each); });
}

} // namespace kernlet::compiler::passes
