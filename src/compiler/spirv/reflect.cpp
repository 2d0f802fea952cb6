#include "compiler/spirv/reflect.hpp"

#include "compiler/spirv/layout.hpp"
#include "compiler/type_builder.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <utility>

namespace kernlet::compiler::spirv {
namespace {

/// In the order of spv::ImageFormat, as WebGPU spells them.
constexpr std::string_view image_formats[] = {
    "",           "rgba32float", "rgba16float",   "r32float",   "rgba8unorm",  "rgba8snorm",
    "rg32float",  "rg16float",   "rg11b10ufloat", "r16float",   "rgba16unorm", "rgb10a2unorm",
    "rg16unorm",  "rg8unorm",    "r16unorm",      "r8unorm",    "rgba16snorm", "rg16snorm",
    "rg8snorm",   "r16snorm",    "r8snorm",       "rgba32sint", "rgba16sint",  "rgba8sint",
    "r32sint",    "rg32sint",    "rg16sint",      "rg8sint",    "r16sint",     "r8sint",
    "rgba32uint", "rgba16uint",  "rgba8uint",     "r32uint",    "rgb10a2uint", "rg32uint",
    "rg16uint",   "rg8uint",     "r16uint",       "r8uint",     "r64uint",     "r64sint"};

Scalar scalar_of(const Instruction& type) {
    if (type.op == spv::OpTypeFloat) {
        const auto width = type[0];
        return width == 16   ? (type.operands.size() > 1 ? Scalar::bfloat16 : Scalar::float16)
               : width == 32 ? Scalar::float32
                             : Scalar::float64;
    }
    if (type.op == spv::OpTypeInt) {
        const auto first = static_cast<int>(type.operands[1] ? Scalar::int8 : Scalar::uint8);
        return static_cast<Scalar>(first + std::countr_zero(type.operands[0] / 8));
    }
    // What is neither a number nor a bool is a buffer's address.
    return type.op == spv::OpTypeBool ? Scalar::boolean : Scalar::uint64;
}

class Reflector {
  public:
    Reflector(const Module& module, Id entry, Language language)
        : module_(module), entry_(entry), reached_(module.reached_from(entry)), build_(language) {}

    Reflection run() {
        for (const Instruction& each : module_.globals) {
            if (each.op == spv::OpVariable) {
                add_variable(each);
            }
        }
        check_shared_slots();
        result_.bindings = arrange_bindings(std::move(result_.bindings), module_.file());
        result_.group_size = group_size();
        return std::move(result_);
    }

  private:
    using MatrixLayout = Layouts::Matrices;

    /// Variables may look at one binding, if one argument can serve them all.
    void check_shared_slots() const {
        const auto needs = [](const Binding& each) {
            const TextureType& texture = each.texture;
            return std::tuple(each.kind, texture.dimension, texture.sample, texture.storage,
                              texture.combined, texture.is_buffer, each.count.has_value());
        };
        std::map<std::pair<std::uint32_t, std::uint32_t>, const Binding*> owners;
        for (const Binding& each : result_.bindings) {
            if (each.used && each.kind != BindingKind::push_constant) {
                const Binding& first =
                    *owners.try_emplace({each.group, each.index}, &each).first->second;
                if (needs(first) != needs(each)) {
                    throw module_.error(
                        fmt::format("'{}' and '{}' are of different kinds, but both at set {}, "
                                    "binding {}. Give each a binding of its own.",
                                    first.name, each.name, each.group, each.index));
                }
            }
        }
    }

    Extent group_size() const {
        Extent size{};
        const auto set = [&](const Instruction& from, std::size_t first, bool are_ids) {
            for (std::size_t axis = 0; axis < size.size(); ++axis) {
                size[axis] = are_ids ? module_.integer(from[first + axis]) : from[first + axis];
            }
        };
        for (const Instruction& mode : module_.execution_modes) {
            if (mode[0] == entry_ && (mode[1] == spv::ExecutionModeLocalSize ||
                                      mode[1] == spv::ExecutionModeLocalSizeId)) {
                set(mode, 2, mode[1] == spv::ExecutionModeLocalSizeId);
            }
        }
        // The built-in constant wins.
        for (const Instruction& each : module_.globals) {
            if (each.op == spv::OpConstantComposite && each.operands.size() == 3 &&
                module_.decoration(each.result, spv::DecorationBuiltIn) ==
                    spv::BuiltInWorkgroupSize) {
                set(each, 0, true);
            }
        }
        return size;
    }

    void add_variable(const Instruction& variable) {
        const auto storage = static_cast<spv::StorageClass>(variable[0]);
        const Instruction* type =
            &module_.definition(module_.definition(variable.type).operands[1]);
        const bool used = reached_.contains(variable.result);
        if (storage == spv::StorageClassWorkgroup && used) {
            // Blocks all start at the same address.
            const std::uint64_t size = layouts_.of(type->result).size;
            result_.group_memory = module_.decoration(type->result, spv::DecorationBlock)
                                       ? std::max(result_.group_memory, size)
                                       : result_.group_memory + size;
        }
        const auto index = module_.decoration(variable.result, spv::DecorationBinding);
        if (storage != spv::StorageClassPushConstant && !index) {
            return;
        }
        Binding& binding = result_.bindings.emplace_back(Binding{
            .name = module_.name(variable.result),
            .kind = BindingKind::sampler,
            .group = module_.decoration(variable.result, spv::DecorationDescriptorSet).value_or(0),
            .index = index.value_or(0),
            .used = used});
        while (type->op == spv::OpTypeArray || type->op == spv::OpTypeRuntimeArray) {
            if (binding.count) {
                refuse(binding, "an array of arrays of bindings");
            }
            binding.count = std::min<std::uint64_t>(layouts_.of(type->result).parts, ~0U);
            type = &module_.definition(type->operands[0]);
        }
        const bool read_only = is_read_only(variable.result, *type);
        if (type->op == spv::OpTypeStruct) {
            const bool is_storage = storage == spv::StorageClassStorageBuffer ||
                                    module_.decoration(type->result, spv::DecorationBufferBlock);
            binding.kind = is_storage                                 ? BindingKind::storage
                           : storage == spv::StorageClassPushConstant ? BindingKind::push_constant
                                                                      : BindingKind::uniform;
            binding.writable = is_storage && !read_only;
            binding.type = type_of(type->result, {});
            unwrap_block(binding);
        } else if (type->op == spv::OpTypeImage) {
            describe_texture(binding, type->operands);
            binding.writable = binding.texture.storage && !read_only;
        } else if (type->op == spv::OpTypeSampledImage) {
            describe_texture(binding, module_.definition(type->operands[0]).operands);
            binding.texture.combined = !binding.texture.is_buffer;
        } else if (type->op != spv::OpTypeSampler) {
            refuse(binding, "neither a buffer, a texture nor a sampler");
        }
    }

    bool is_read_only(Id variable, const Instruction& type) const {
        bool all_members = type.op == spv::OpTypeStruct;
        for (std::uint32_t i = 0; all_members && i < type.operands.size(); ++i) {
            all_members =
                module_.decoration(type.result, spv::DecorationNonWritable, i).has_value();
        }
        return all_members || module_.decoration(variable, spv::DecorationNonWritable);
    }

    void describe_texture(Binding& binding, const Operands& image) const {
        const std::uint32_t dimension = image[1], arrayed = image[3], multisampled = image[4],
                            usage = image[5], format = image[6];
        const bool is_buffer = dimension == spv::DimBuffer;
        if ((dimension > spv::DimCube && !is_buffer) || multisampled ||
            (arrayed && dimension != spv::Dim2D)) {
            refuse(binding, "a multisampled texture, or an array of cube or 1D textures");
        }
        using enum TextureDimension;
        constexpr TextureDimension dimensions[] = {d1, d2, d3, cube};
        const Scalar sample = scalar_of(module_.definition(image[0]));
        binding.kind = BindingKind::texture;
        binding.texture = {arrayed ? d2_array : dimensions[is_buffer ? 0 : dimension % 4],
                           sample == Scalar::int32    ? TextureType::Sample::sint
                           : sample == Scalar::uint32 ? TextureType::Sample::uint
                                                      : TextureType::Sample::floating,
                           usage == 2};
        binding.texture.is_buffer = is_buffer;
        if (binding.texture.storage && format != spv::ImageFormatUnknown &&
            format < std::size(image_formats)) {
            set_format(binding, image_formats[format], module_.file());
        }
    }

    void refuse(const Binding& binding, std::string_view what) const {
        if (binding.used) {
            throw module_.error(
                fmt::format("'{}' at set {}, binding {} is {}, which kernlet does not offer",
                            binding.name, binding.group, binding.index, what));
        }
    }

    TypeRef type_of(Id id, MatrixLayout layout) {
        const auto known = types_.find({id, layout});
        return known != types_.end()
                   ? known->second
                   : types_[{id, layout}] = make_type(module_.definition(id), layout);
    }

    TypeRef make_type(const Instruction& type, MatrixLayout layout) {
        const Operands& words = type.operands;
        switch (type.op) {
        case spv::OpTypeVector:
            return build_.vector(scalar_of(module_.definition(words[0])), words[1]);
        case spv::OpTypeMatrix: {
            const TypeRef column = type_of(words[0], {});
            return build_.matrix(column->scalar, words[1], column->length, layout.stride,
                                 layout.row_major);
        }
        case spv::OpTypeArray:
        case spv::OpTypeRuntimeArray: {
            const TypeRef element = type_of(words[0], layout);
            // Capped, so that no size overflows. No device has buffers or memory that large.
            constexpr std::uint64_t huge = 0xFFFFFFFF;
            const auto& array = layouts_.of(type.result);
            return build_.array(element, std::min(array.parts, huge), array.stride);
        }
        case spv::OpTypeStruct: return make_struct(type);
        case spv::OpTypePointer: return make_pointer(words[1]);
        default: return build_.scalar(scalar_of(type));
        }
    }

    /// It looks only one pointer deep, since they may lead in a circle.
    TypeRef make_pointer(Id pointee) {
        const bool is_deep = std::exchange(is_behind_pointer_, true);
        auto outer = std::exchange(types_, {});
        const TypeRef target = is_deep ? nullptr : type_of(pointee, {});
        types_.swap(outer);
        is_behind_pointer_ = is_deep;
        return TypeBuilder::pointer(target ? "a pointer to " + target->name : "a pointer",
                                    target.get());
    }

    TypeRef make_struct(const Instruction& type) {
        std::vector<Member> members;
        std::uint64_t end = 0;
        for (std::uint32_t i = 0; i < type.operands.size(); ++i) {
            const Member& member = members.emplace_back(
                Member{module_.name(type.result, i), layouts_.of(type.result).offsets[i],
                       type_of(type[i], layouts_.matrices_of(type.result, i))});
            end = std::max(end, member.offset + member.type->size);
        }
        const std::string name = module_.name(type.result);
        if (members.size() == 1 && members[0].name == "data" && members[0].type->element) {
            if (TypeRef wrapped = wrapped_by_slang(name, members[0].type)) {
                return wrapped;
            }
        }
        return TypeBuilder::structure(name, std::move(members), end);
    }

    /// Slang puts a struct round each array, and some matrices, to give them a layout.
    TypeRef wrapped_by_slang(std::string_view name, const TypeRef& array) const {
        const Type& line = *array->element;
        if (!name.starts_with("_MatrixStorage_") || !line.vector_or_matrix) {
            return name.starts_with("_Array_") ? array : nullptr;
        }
        return name.find("ColMajor") != name.npos
                   ? build_.matrix(line.scalar, line.length, array->length, array->stride, true)
                   : build_.matrix(line.scalar, array->length, line.length, array->stride);
    }

    const Module& module_;
    Id entry_;
    std::set<Id> reached_;
    Layouts layouts_{module_};
    TypeBuilder build_;
    std::map<std::pair<Id, MatrixLayout>, TypeRef> types_;
    bool is_behind_pointer_ = false;
    Reflection result_;
};

} // namespace

std::vector<DeclaredConstant> declared_constants(const Module& module) {
    std::vector<DeclaredConstant> result;
    for (const Instruction& each : module.globals) {
        if (const auto id = module.decoration(each.result, spv::DecorationSpecId)) {
            result.push_back(
                {module.name(each.result), id, scalar_of(module.definition(each.type))});
        }
    }
    return result;
}

Reflection reflect(const Module& module, Id entry, Language language) {
    return Reflector(module, entry, language).run();
}

} // namespace kernlet::compiler::spirv
