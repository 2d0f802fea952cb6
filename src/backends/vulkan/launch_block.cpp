#include "backends/vulkan/launch_block.hpp"

#include "backends/vulkan/private_builtins.hpp"
#include "compiler/spirv/builder.hpp"
#include "compiler/spirv/passes/passes.hpp"

#include <cstddef>

namespace kernlet::backend::vulkan {
namespace {

using namespace compiler::spirv;

/// The block is an array of four-word rows.
constexpr std::uint32_t row_size = 16;

class Rewriter {
  public:
    Rewriter(Module& module, std::uint32_t bindings)
        : module_(module), uvec3_(module.vector_type(module.uint_type(), 3)),
          uvec4_(module.vector_type(module.uint_type(), 4)),
          builtins_(module, {spv::BuiltInWorkgroupId, spv::BuiltInGlobalInvocationId,
                             spv::BuiltInNumWorkgroups}) {
        const Id rows = module.type(spv::OpTypeArray,
                                    {uvec4_, module.constant(launch_block_words(bindings) / 4)});
        const Id type = module.type(spv::OpTypeStruct, {rows});
        block_ = module.add_variable(spv::StorageClassUniform, type);
        module.decorate(rows, spv::DecorationArrayStride, {row_size});
        module.decorate(type, spv::DecorationBlock);
        module.decorate(type, spv::DecorationOffset, {0}, 0);
        module.decorate(block_, spv::DecorationDescriptorSet, {0});
        module.decorate(block_, spv::DecorationBinding, {bindings});
    }

    void replace_array_lengths(const Positions& positions) {
        rewrite(module_, [&](Builder& code, Instruction& each) {
            if (each.op == spv::OpArrayLength && positions.contains(each[0])) {
                const Id block = module_.pointee_of(each[0]),
                         array = module_.part_of(block, each[1]);
                const auto offset = module_.decoration(block, spv::DecorationOffset, each[1]);
                const auto stride = module_.decoration(array, spv::DecorationArrayStride);
                const Id size = load_word(code, sizeof(LaunchBlock) + 4 * positions.at(each[0]));
                each.op = spv::OpUDiv;
                each.operands = {
                    code.uint(spv::OpISub, {size, module_.constant(offset.value_or(0))}),
                    module_.constant(stride.value_or(1))};
            }
            code.keep(std::move(each));
        });
    }

    /// Sets the ids that the kernel reads, before it starts.
    void set_ids(const Extent& group_size, bool foldable) {
        before_entry(module_, [&](Builder& code) {
            driver_group_ = code.load_builtin(spv::BuiltInWorkgroupId, uvec3_);
            driver_thread_ = code.load_builtin(spv::BuiltInGlobalInvocationId, uvec3_);
            group_size_ =
                code.value(spv::OpCompositeConstruct, uvec3_,
                           {module_.constant(group_size[0]), module_.constant(group_size[1]),
                            module_.constant(group_size[2])});
            const Id groups = load_vector(code, offsetof(LaunchBlock, groups));
            builtins_.store(code, spv::BuiltInNumWorkgroups, groups);
            set_group(code,
                      code.value(spv::OpIAdd, uvec3_,
                                 {driver_group_, load_vector(code, offsetof(LaunchBlock, base))}));
            if (const Id wanted = compiler::passes::find_last_wanted_thread(module_)) {
                code.add(spv::OpStore,
                         {wanted, load_vector(code, offsetof(LaunchBlock, last_wanted))});
            }
            if (foldable) {
                unfold(code, groups);
            }
        });
    }

  private:
    static Id lane(Builder& code, Id vector, std::uint32_t index) {
        return code.uint(spv::OpCompositeExtract, {vector, literal(index)});
    }

    Id load_row(Builder& code, std::uint32_t offset) {
        return code.load(
            code.value(spv::OpAccessChain, module_.pointer_type(spv::StorageClassUniform, uvec4_),
                       {block_, module_.constant(0), module_.constant(offset / row_size)}));
    }

    Id load_word(Builder& code, std::uint32_t offset) {
        return lane(code, load_row(code, offset), offset % row_size / 4);
    }

    Id load_vector(Builder& code, std::uint32_t offset) {
        const Id row = load_row(code, offset);
        return code.value(spv::OpVectorShuffle, uvec3_,
                          {row, row, literal(0), literal(1), literal(2)});
    }

    void set_group(Builder& code, Id group) {
        const Id groups_moved = code.value(spv::OpISub, uvec3_, {group, driver_group_});
        const Id threads_moved = code.value(spv::OpIMul, uvec3_, {groups_moved, group_size_});
        builtins_.store(code, spv::BuiltInWorkgroupId, group);
        builtins_.store(code, spv::BuiltInGlobalInvocationId,
                        code.value(spv::OpIAdd, uvec3_, {driver_thread_, threads_moved}));
    }

    void unfold(Builder& code, Id groups) {
        const Id count = load_word(code, offsetof(LaunchBlock, folded));
        const Id done = code.begin_if(code.test(spv::OpINotEqual, {count, module_.constant(0)}));
        Id number = lane(code, driver_group_, 2);
        for (const std::uint32_t axis : {1, 0}) {
            number = code.uint(spv::OpIMul, {number, module_.constant(fold_width)});
            number = code.uint(spv::OpIAdd, {number, lane(code, driver_group_, axis)});
        }

        const Id wanted = code.begin_if(code.test(spv::OpUGreaterThanEqual, {number, count}));
        code.add(spv::OpReturn);
        code.label(wanted);

        const Id columns = lane(code, groups, 0), rows = lane(code, groups, 1);
        const Id row = code.uint(spv::OpUDiv, {number, columns});
        set_group(code, code.value(spv::OpCompositeConstruct, uvec3_,
                                   {code.uint(spv::OpUMod, {number, columns}),
                                    code.uint(spv::OpUMod, {row, rows}),
                                    code.uint(spv::OpUDiv, {row, rows})}));
        code.go_on_at(done);
    }

    Module& module_;
    Id uvec3_;
    Id uvec4_;
    PrivateBuiltins builtins_;
    Id block_ = 0;
    Id driver_group_ = 0;
    Id driver_thread_ = 0;
    Id group_size_ = 0;
};

} // namespace

void use_launch_block(Module& module, const Positions& positions, std::uint32_t bindings,
                      const Extent& group_size, bool foldable) {
    Rewriter rewriter(module, bindings);
    rewriter.replace_array_lengths(positions);
    rewriter.set_ids(group_size, foldable);
}

} // namespace kernlet::backend::vulkan
