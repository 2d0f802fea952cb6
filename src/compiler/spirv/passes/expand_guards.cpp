#include "compiler/spirv/builder.hpp"
#include "compiler/spirv/passes/passes.hpp"

#include <algorithm>
#include <utility>

namespace kernlet::compiler::passes {
namespace {

using namespace spirv;

class Expander {
  public:
    Expander(Module& module, Function& function) : module_(module), code_(module, function) {}

    void run() {
        auto old = std::exchange(code_.function.code, {});
        for (auto begin = old.begin(); begin != old.end();) {
            const auto end = std::find_if(begin + 1, old.end(), [](const Instruction& each) {
                return each.op == spv::OpLabel;
            });
            expand_block({begin, end});
            begin = end;
        }
        for (const std::size_t position : old_phis_) {
            Operands& operands = code_.function.code[position].operands;
            for (std::size_t i = 1; i < operands.size(); i += 2) {
                operands[i] = last_labels_.at(operands[i]);
            }
        }
    }

  private:
    void expand_block(std::span<Instruction> block) {
        const Id first = current_ = block.front().result;
        const bool guarded =
            std::ranges::any_of(block, [](const Instruction& each) { return each.guard != 0; });
        while (block.front().op == spv::OpLabel || block.front().op == spv::OpPhi) {
            if (block.front().op == spv::OpPhi) {
                old_phis_.push_back(code_.function.code.size());
            }
            code_.keep(std::move(block.front()));
            block = block.subspan(1);
        }
        // A loop's merge instruction must stay in the block that its back edge leads to.
        Id own_latch = 0;
        if (guarded && block.size() > 1 && block.end()[-2].op == spv::OpLoopMerge) {
            Instruction merge = std::exchange(block.end()[-2], {});
            if (merge[1] == first) {
                merge.operands[1] = own_latch = module_.new_id();
            }
            code_.keep(std::move(merge));
            code_.go_on_at(current_ = module_.new_id());
        }
        sampled_images_.clear();
        for (Instruction& each : block) {
            if (&each == &block.back() && own_latch != 0) {
                code_.go_on_at(current_ = own_latch);
            }
            if (each.op != spv::OpNop) {
                expand(each);
            }
        }
        last_labels_[first] = current_;
    }

    void expand(Instruction& each) {
        // A sampled image may only be used in the block that makes it.
        if (each.op == spv::OpSampledImage) {
            sampled_images_[each.result] = {each, current_};
        } else if (!each.operands.empty() && each.operands[0].is_id &&
                   sampled_images_.contains(each[0])) {
            if (const auto& [made, block] = sampled_images_[each[0]]; block != current_) {
                each.operands[0] = code_.value(made.op, made.type, made.operands);
            }
        }
        if (each.guard == 0) {
            return code_.keep(std::move(each));
        }
        const Id before = current_, after = code_.begin_if(std::exchange(each.guard, 0));
        const Id inside = code_.function.code.back().result, result = each.result;
        if (result != 0) {
            each.result = module_.new_id(each.type);
        }
        code_.keep(each);
        code_.go_on_at(current_ = after);
        if (result != 0) {
            code_.keep({spv::OpPhi,
                        each.type,
                        result,
                        {each.result, inside, module_.zero(each.type), before}});
        }
    }

    Module& module_;
    Builder code_;
    Id current_ = 0;
    /// For each block, the last of those that it was cut into.
    std::unordered_map<Id, Id> last_labels_;
    std::vector<std::size_t> old_phis_;
    std::unordered_map<Id, std::pair<Instruction, Id>> sampled_images_;
};

/// A module that only loads and stores narrow numbers may lack the capability for their zeros.
void allow_narrow_values(Module& module, const Features& features) {
    for (const Instruction& each : module.globals) {
        if (each.op == spv::OpTypeFloat && each[0] == 16 && each.operands.size() == 1 &&
            features.contains("f16")) {
            module.require(spv::CapabilityFloat16);
        } else if (each.op == spv::OpTypeInt && each[0] == 16 && features.contains("i16")) {
            module.require(spv::CapabilityInt16);
        } else if (each.op == spv::OpTypeInt && each[0] == 8 && features.contains("i8")) {
            module.require(spv::CapabilityInt8);
        }
    }
}

} // namespace

void expand_guards(Module& module, const Features& features) {
    allow_narrow_values(module, features);
    for (auto& [id, function] : module.functions) {
        Expander(module, function).run();
    }
}

} // namespace kernlet::compiler::passes
