#include "compiler/spirv/layout.hpp"
#include "compiler/spirv/passes/passes.hpp"
#include "compiler/type_builder.hpp"

namespace kernlet::compiler::passes {

using namespace spirv;

Id add_hidden_buffer(Module& module, Program& program, std::string name, Id element,
                     std::uint32_t length, bool writable) {
    if (module.version < 0x10300) {
        module.extensions.insert("SPV_KHR_storage_buffer_storage_class");
    }
    const std::uint64_t stride = Layouts(module).of(element).size;
    const Id array = module.declare(spv::OpTypeArray, 0, {element, module.constant(length)});
    const Id block = module.declare(spv::OpTypeStruct, 0, {array});
    const Id variable = module.add_variable(spv::StorageClassStorageBuffer, block);
    const std::uint32_t group = free_group(program.bindings);
    module.decorate(array, spv::DecorationArrayStride, {literal(stride)});
    module.decorate(block, spv::DecorationBlock);
    module.decorate(block, spv::DecorationOffset, {literal(0)}, 0);
    module.decorate(variable, spv::DecorationDescriptorSet, {literal(group)});
    module.decorate(variable, spv::DecorationBinding, {literal(0)});
    if (!writable) {
        module.decorate(variable, spv::DecorationNonWritable);
    }
    module.set_name(variable, name);
    const TypeBuilder types(program.language);
    program.bindings.push_back(
        {.name = std::move(name),
         .group = group,
         .writable = writable,
         .type = types.array(types.scalar(Scalar::uint32), length * stride / 4, 4)});
    return variable;
}

} // namespace kernlet::compiler::passes
