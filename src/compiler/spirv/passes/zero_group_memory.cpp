#include "compiler/spirv/builder.hpp"
#include "compiler/spirv/passes/passes.hpp"
#include "core/extent.hpp"

namespace kernlet::compiler::passes {
namespace {

using namespace spirv;

/// Up to this many stores a thread need no loop.
constexpr std::uint32_t rounds_without_loop = 4;

class Zeroer {
  public:
    Zeroer(Builder& code, std::uint32_t threads)
        : code_(code), module_(code.module), threads_(threads),
          thread_(code.load_builtin(spv::BuiltInLocalInvocationIndex, module_.uint_type())) {}

    void zero(Id variable) {
        variable_ = variable;
        descend(module_.pointee_of(variable), 1);
    }

  private:
    /// One member of a struct, or with a length every element of an array.
    struct Step {
        std::uint32_t member, length;
    };

    /// `count` values of this type lie at the end of `path_`.
    void descend(Id type, std::uint32_t count) {
        const Instruction& declared = module_.definition(type);
        if (declared.op == spv::OpTypeArray) {
            const auto length = std::uint32_t(module_.integer(declared[1]));
            path_.push_back({0, length});
            descend(declared[0], count * length);
            path_.pop_back();
        } else if (declared.op == spv::OpTypeStruct) {
            for (std::uint32_t member = 0; member < declared.operands.size(); ++member) {
                path_.push_back({member, 0});
                descend(declared[member], count);
                path_.pop_back();
            }
        } else if (count <= rounds_without_loop * threads_) {
            for (std::uint32_t first = 0; first < count; first += threads_) {
                store(type, count, module_.constant(first));
            }
        } else {
            loop(type, count);
        }
    }

    void loop(Id type, std::uint32_t count) {
        const Id uint = module_.uint_type(), next = module_.new_id(uint);
        const Id before = module_.new_id(), header = module_.new_id(), body = module_.new_id(),
                 latch = module_.new_id(), after = module_.new_id();
        code_.go_on_at(before);
        code_.go_on_at(header);
        const Id first = code_.uint(spv::OpPhi, {module_.constant(0), before, next, latch});
        code_.add(spv::OpLoopMerge, {after, latch, literal(spv::LoopControlMaskNone)});
        code_.go_on_at(body);
        store(type, count, first);
        code_.go_on_at(latch);
        code_.keep({spv::OpIAdd, uint, next, {first, module_.constant(threads_)}});
        const Id again = code_.test(spv::OpULessThan, {next, module_.constant(count)});
        code_.add(spv::OpBranchConditional, {again, header, after});
        code_.label(after);
    }

    /// Each thread zeroes one of the `count` values, from `first` on.
    void store(Id type, std::uint32_t count, Id first) {
        const Id number = code_.uint(spv::OpIAdd, {first, thread_});
        Operands chain{variable_};
        std::uint32_t within = count;
        for (const auto& [member, length] : path_) {
            if (length == 0) {
                chain.emplace_back(module_.constant(member));
                continue;
            }
            const Id rest = within == count
                                ? number
                                : code_.uint(spv::OpUMod, {number, module_.constant(within)});
            within /= length;
            chain.emplace_back(code_.uint(spv::OpUDiv, {rest, module_.constant(within)}));
        }
        const Id pointer = code_.value(
            spv::OpAccessChain, module_.pointer_type(spv::StorageClassWorkgroup, type), chain);
        const Id inside = code_.test(spv::OpULessThan, {number, module_.constant(count)});
        code_.add(spv::OpStore, {pointer, module_.zero(type)}).guard = inside;
    }

    Builder& code_;
    Module& module_;
    std::uint32_t threads_;
    Id thread_;
    Id variable_ = 0;
    std::vector<Step> path_;
};

} // namespace

void zero_group_memory(Module& module, const Extent& group_size, bool all) {
    std::vector<Id> variables;
    for (Instruction& each : module.globals) {
        if (each.op == spv::OpVariable && each[0] == spv::StorageClassWorkgroup &&
            (all || each.operands.size() > 1)) {
            each.operands.resize(1, 0);
            variables.push_back(each.result);
        }
    }
    if (variables.empty()) {
        return;
    }
    before_entry(module, [&](Builder& code) {
        Zeroer zeroer(code, volume(group_size));
        for (const Id variable : variables) {
            zeroer.zero(variable);
        }
        const Id group = module.constant(spv::ScopeWorkgroup);
        code.add(spv::OpControlBarrier, {group, group,
                                         module.constant(spv::MemorySemanticsAcquireReleaseMask |
                                                         spv::MemorySemanticsWorkgroupMemoryMask)});
    });
}

} // namespace kernlet::compiler::passes
