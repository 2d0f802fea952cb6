#include "backends/vulkan/launch_block.hpp"

#include <algorithm>
#include <cstddef>
#include <utility>

namespace kernlet::backend::vulkan {
namespace {

/// The block is an array of four-word rows.
constexpr std::uint32_t row_size = 16;

class Rewriter {
  public:
    Rewriter(SpirvModule& module, std::uint32_t bindings)
        : module_(module), uint_(module.uint_type()),
          uvec3_(module.type(spv::OpTypeVector, {uint_, 3})),
          uvec4_(module.type(spv::OpTypeVector, {uint_, 4})) {
        const Id rows = module.type(spv::OpTypeArray,
                                    {uvec4_, module.constant(launch_block_words(bindings) / 4)});
        const Id type = module.type(spv::OpTypeStruct, {rows});
        block_ = module.add_variable(spv::StorageClassUniform, type);
        module.decorations.insert(module.decorations.end(),
                                  {{spv::OpDecorate, {rows, spv::DecorationArrayStride, row_size}},
                                   {spv::OpDecorate, {type, spv::DecorationBlock}},
                                   {spv::OpMemberDecorate, {type, 0, spv::DecorationOffset, 0}},
                                   {spv::OpDecorate, {block_, spv::DecorationDescriptorSet, 0}},
                                   {spv::OpDecorate, {block_, spv::DecorationBinding, bindings}}});
    }

    void replace_array_lengths(const Positions& positions) {
        std::map<Id, Tail> tails;
        for (Instruction& instruction : std::exchange(module_.functions, {})) {
            const Words& operands = instruction.operands;
            if (instruction.op != spv::OpArrayLength || !positions.contains(operands[2])) {
                module_.functions.push_back(std::move(instruction));
                continue;
            }
            const Id variable = operands[2];
            if (!tails.contains(variable)) {
                tails[variable] = tail_of(variable, operands[3]);
            }
            const Id size = load_word(sizeof(LaunchBlock) + 4 * positions.at(variable));
            const Id bytes = value(spv::OpISub, uint_, {size, tails[variable].offset});
            emit(spv::OpUDiv, {operands[0], operands[1], bytes, tails[variable].stride});
        }
    }

    /// Adds a new entry function, which sets the ids that the old one reads and then calls it.
    void wrap_entry(const Extent& group_size, bool foldable) {
        const Id body = module_.entry_function();
        const Words signature =
            std::ranges::find_if(module_.functions, [&](const auto& candidate) {
                return candidate.op == spv::OpFunction && candidate.operands[1] == body;
            })->operands;
        make_builtins_private();
        module_.set_entry_function(
            value(spv::OpFunction, signature[0], {spv::FunctionControlMaskNone, signature[3]}));
        emit(spv::OpLabel, {module_.new_id()});

        driver_group_ = load_builtin(spv::BuiltInWorkgroupId);
        driver_thread_ = load_builtin(spv::BuiltInGlobalInvocationId);
        group_size_ = value(spv::OpCompositeConstruct, uvec3_,
                            {module_.constant(group_size[0]), module_.constant(group_size[1]),
                             module_.constant(group_size[2])});
        const Id groups = load_vector(offsetof(LaunchBlock, groups));
        store_builtin(spv::BuiltInNumWorkgroups, groups);
        set_group(
            value(spv::OpIAdd, uvec3_, {driver_group_, load_vector(offsetof(LaunchBlock, base))}));
        if (foldable) {
            unfold(groups);
        }
        value(spv::OpFunctionCall, signature[0], {body});
        emit(spv::OpReturn, {});
        emit(spv::OpFunctionEnd, {});
    }

  private:
    /// The constants that describe a struct's runtime-sized array.
    struct Tail {
        Id offset = 0;
        Id stride = 0;
    };

    Tail tail_of(Id variable, std::uint32_t member) {
        const Id block = module_.pointee_of(variable);
        const Id array = module_.type_declaration(block).operands[1 + member];
        return {module_.constant(module_.decoration(block, member, spv::DecorationOffset).value()),
                module_.constant(module_.decoration(array, spv::DecorationArrayStride).value())};
    }

    void emit(spv::Op op, Words operands) {
        module_.functions.push_back({op, std::move(operands)});
    }

    Id value(spv::Op op, Id type, Words operands) {
        const Id id = module_.new_id();
        operands.insert(operands.begin(), {type, id});
        emit(op, std::move(operands));
        return id;
    }

    Id lane(Id vector, std::uint32_t index) {
        return value(spv::OpCompositeExtract, uint_, {vector, index});
    }

    Id load_row(std::uint32_t offset) {
        const Id pointer =
            value(spv::OpAccessChain, module_.pointer_type(spv::StorageClassUniform, uvec4_),
                  {block_, module_.constant(0), module_.constant(offset / row_size)});
        return value(spv::OpLoad, uvec4_, {pointer});
    }

    Id load_word(std::uint32_t offset) { return lane(load_row(offset), offset % row_size / 4); }

    Id load_vector(std::uint32_t offset) {
        const Id row = load_row(offset);
        return value(spv::OpVectorShuffle, uvec3_, {row, row, 0, 1, 2});
    }

    void make_builtins_private() {
        for (const auto& [op, operands] : module_.decorations) {
            if (op == spv::OpDecorate && operands[1] == spv::DecorationBuiltIn &&
                (operands[2] == spv::BuiltInWorkgroupId ||
                 operands[2] == spv::BuiltInGlobalInvocationId ||
                 operands[2] == spv::BuiltInNumWorkgroups)) {
                builtins_.emplace_back(operands[2], operands[0]);
            }
        }
        for (const auto& [builtin, variable] : builtins_) {
            module_.move_variable(variable, spv::StorageClassPrivate);
        }
    }

    Id load_builtin(spv::BuiltIn builtin) {
        const Id variable = module_.add_variable(spv::StorageClassInput, uvec3_);
        module_.decorations.push_back(
            {spv::OpDecorate, {variable, spv::DecorationBuiltIn, builtin}});
        return value(spv::OpLoad, uvec3_, {variable});
    }

    void store_builtin(spv::BuiltIn which, Id vector) {
        for (const auto& [builtin, variable] : builtins_) {
            if (builtin == which) {
                // A module may declare it as signed.
                const Id type = module_.pointee_of(variable);
                emit(spv::OpStore,
                     {variable, type == uvec3_ ? vector : value(spv::OpBitcast, type, {vector})});
            }
        }
    }

    void set_group(Id group) {
        const Id groups_moved = value(spv::OpISub, uvec3_, {group, driver_group_});
        const Id threads_moved = value(spv::OpIMul, uvec3_, {groups_moved, group_size_});
        store_builtin(spv::BuiltInWorkgroupId, group);
        store_builtin(spv::BuiltInGlobalInvocationId,
                      value(spv::OpIAdd, uvec3_, {driver_thread_, threads_moved}));
    }

    /// Opens `if (left OP right) {`, and gives the label that follows the closing brace.
    Id begin_if(spv::Op comparison, Id left, Id right) {
        const Id condition = value(comparison, module_.type(spv::OpTypeBool, {}), {left, right});
        const Id inside = module_.new_id();
        const Id after = module_.new_id();
        emit(spv::OpSelectionMerge, {after, spv::SelectionControlMaskNone});
        emit(spv::OpBranchConditional, {condition, inside, after});
        emit(spv::OpLabel, {inside});
        return after;
    }

    void unfold(Id groups) {
        const Id count = load_word(offsetof(LaunchBlock, folded));
        const Id done = begin_if(spv::OpINotEqual, count, module_.constant(0));
        Id number = lane(driver_group_, 2);
        for (const std::uint32_t axis : {1, 0}) {
            number = value(spv::OpIMul, uint_, {number, module_.constant(fold_width)});
            number = value(spv::OpIAdd, uint_, {number, lane(driver_group_, axis)});
        }

        const Id wanted = begin_if(spv::OpUGreaterThanEqual, number, count);
        emit(spv::OpReturn, {});
        emit(spv::OpLabel, {wanted});

        const Id row = value(spv::OpUDiv, uint_, {number, lane(groups, 0)});
        set_group(value(spv::OpCompositeConstruct, uvec3_,
                        {value(spv::OpUMod, uint_, {number, lane(groups, 0)}),
                         value(spv::OpUMod, uint_, {row, lane(groups, 1)}),
                         value(spv::OpUDiv, uint_, {row, lane(groups, 1)})}));
        emit(spv::OpBranch, {done});
        emit(spv::OpLabel, {done});
    }

    SpirvModule& module_;
    Id uint_;
    Id uvec3_;
    Id uvec4_;
    Id block_ = 0;
    /// Each built-in that the block changes, and a variable that stands for it.
    std::vector<std::pair<std::uint32_t, Id>> builtins_;
    Id driver_group_ = 0;
    Id driver_thread_ = 0;
    Id group_size_ = 0;
};

} // namespace

void use_launch_block(SpirvModule& module, const Positions& positions, std::uint32_t bindings,
                      const Extent& group_size, bool foldable) {
    Rewriter rewriter(module, bindings);
    rewriter.replace_array_lengths(positions);
    rewriter.wrap_entry(group_size, foldable);
}

} // namespace kernlet::backend::vulkan
