#include "compiler/read/msl/layouts.hpp"

#include "compiler/read/llvm/import.hpp"
#include "compiler/type_builder.hpp"

#include <fmt/format.h>

#include <bit>

namespace kernlet::compiler::msl {
namespace {

using Node = llvm::Metadata::Node;

bool has_tag(const Node& node, std::string_view tag) { return node.field("tag") == tag; }

class LayoutReader {
  public:
    explicit LayoutReader(const llvm::Metadata& metadata) : metadata_(metadata) {}

    void read(const Node& parameter, Binding& binding) {
        const Bare indirection = bare(parameter);
        Bare target = bare(metadata_.follow(*indirection.node, "baseType"));
        if (target.node->field("identifier").starts_with("\"_ZTSN7kernlet3msl4__kl9list_type")) {
            const auto values = list(*target.node, "templateParams");
            target = bare(metadata_.follow(*values.at(0), "type"));
            binding.count = values.at(1)->number("value");
        }
        if (binding.kind == BindingKind::texture) {
            const auto values = list(*target.node, "templateParams");
            const auto dimension = TextureDimension(values.at(0)->number("value"));
            binding.texture.is_buffer = dimension > TextureDimension::d3;
            binding.texture.dimension =
                binding.texture.is_buffer ? TextureDimension::d1 : dimension;
            binding.texture.sample = TextureType::Sample(values.at(1)->number("value"));
            binding.writable = binding.texture.storage = values.at(2)->number("value") != 0;
        } else if (binding.kind == BindingKind::threadgroup) {
            binding.writable = true;
        } else if (binding.kind != BindingKind::sampler) {
            read_buffer(has_tag(*indirection.node, "DW_TAG_pointer_type"), target, binding);
        }
    }

  private:
    /// A type without its aliases and qualifiers.
    struct Bare {
        const Node* node;
        bool is_const = false;
        /// The innermost alias.
        std::string alias{};
    };

    Bare bare(const Node& type) const {
        Bare result{&type};
        for (const Node* node = &type; node->is("!DIDerivedType");
             result.node = node = &metadata_.follow(*node, "baseType")) {
            const std::string_view tag = node->field("tag");
            if (tag.ends_with("pointer_type") || tag.ends_with("reference_type")) {
                break;
            }
            result.is_const |= tag == "DW_TAG_const_type";
            result.alias = tag == "DW_TAG_typedef" ? node->name() : result.alias;
        }
        if (has_tag(*result.node, "DW_TAG_array_type")) {
            result.is_const |= bare(metadata_.follow(*result.node, "baseType")).is_const;
        }
        return result;
    }

    std::vector<const Node*> list(const Node& node, std::string_view field) const {
        return metadata_.entries(metadata_.follow(node, field));
    }

    void read_buffer(bool is_pointer, const Bare& target, Binding& binding) {
        const std::string name = target.node->name();
        binding.writable = !target.is_const;
        binding.untyped =
            is_pointer && (target.node->text.empty() || name == "char" || name == "unsigned char");
        binding.type = binding.untyped ? scalar(Scalar::uint8) : type_of(target);
        if (is_pointer) {
            binding.type = std::make_shared<Type>(Type{
                .kind = Type::Kind::array,
                .name = fmt::format("{}{}*",
                                    binding.kind == BindingKind::uniform ? "constant " : "device ",
                                    binding.type->name),
                .element = binding.type,
                .stride = binding.type->size});
        }
    }

    static TypeRef scalar(Scalar scalar) {
        static const std::map<Scalar, const char*> names{
            {Scalar::boolean, "bool"},  {Scalar::int8, "char"},       {Scalar::int16, "short"},
            {Scalar::int32, "int"},     {Scalar::int64, "long"},      {Scalar::uint8, "uchar"},
            {Scalar::uint16, "ushort"}, {Scalar::uint32, "uint"},     {Scalar::uint64, "ulong"},
            {Scalar::float16, "half"},  {Scalar::bfloat16, "bfloat"}, {Scalar::float32, "float"}};
        return std::make_shared<Type>(
            Type{.name = names.at(scalar), .size = size_of(scalar), .scalar = scalar});
    }

    static Scalar scalar_of(const Node& node) {
        const std::string_view encoding = node.field("encoding");
        const std::uint64_t bytes = node.number("size") / 8;
        if (encoding == "DW_ATE_float") {
            return bytes == 4                ? Scalar::float32
                   : node.name() == "__bf16" ? Scalar::bfloat16
                                             : Scalar::float16;
        }
        return encoding == "DW_ATE_boolean"
                   ? Scalar::boolean
                   : Scalar(
                         int(encoding.starts_with("DW_ATE_signed") ? Scalar::int8 : Scalar::uint8) +
                         std::countr_zero(bytes));
    }

    static Type repeated(const TypeRef& element, std::uint64_t length) {
        const std::uint64_t stride = element->size;
        return {.kind = Type::Kind::array,
                .name = fmt::format("array<{}, {}>", element->name.substr(0, 1000), length),
                .size = length * stride,
                .element = element,
                .length = length,
                .stride = stride};
    }

    TypeRef type_of(const Bare& type) {
        const auto known = types_.find(type.node);
        return known != types_.end() ? known->second : types_[type.node] = make(type);
    }
    TypeRef type_in(const Node& node, std::string_view field) {
        return type_of(bare(metadata_.follow(node, field)));
    }

    TypeRef make(const Bare& type) {
        const Node& node = *type.node;
        if (node.is("!DIBasicType") && node.number("size") != 0 && node.number("size") <= 64) {
            return scalar(scalar_of(node));
        }
        if (has_tag(node, "DW_TAG_enumeration_type")) {
            return type_in(node, "baseType");
        }
        if (has_tag(node, "DW_TAG_array_type")) {
            TypeRef array = type_in(node, "baseType");
            const auto lengths = list(node, "elements");
            for (auto each = lengths.rbegin(); each != lengths.rend(); ++each) {
                array = std::make_shared<Type>(repeated(
                    array, std::max<std::int64_t>(std::int64_t((*each)->number("count")), 0)));
            }
            return array;
        }
        if (has_tag(node, "DW_TAG_pointer_type")) {
            return pointer(bare(metadata_.follow(node, "baseType")));
        }
        if (!node.is("!DICompositeType") ||
            node.field("identifier").find("4__kl5image") != std::string_view::npos) {
            throw llvm::Refusal{"an argument buffer may hold numbers and pointers, but no textures "
                                "or references. Make a parameter of each texture."};
        }
        return is_vector_or_matrix(node) ? vector_or_matrix(node) : record(type);
    }

    /// It does not look into a struct, which may point back.
    TypeRef pointer(const Bare& target) {
        const Node& node = *target.node;
        const bool is_plain =
            (node.is("!DIBasicType") && node.number("size") != 0) || is_vector_or_matrix(node);
        const TypeRef known = is_plain ? type_of(target) : nullptr;
        const std::string name = known ? known->name : node.name().empty() ? "void" : node.name();
        return TypeBuilder::pointer(fmt::format("device {}*", name), known.get());
    }

    static bool is_vector_or_matrix(const Node& node) {
        return node.field("identifier").starts_with("\"_ZTSN7kernlet3msl4__kl6values");
    }

    TypeRef vector_or_matrix(const Node& node) {
        const auto values = list(node, "templateParams");
        const TypeRef lane = type_in(*values.at(0), "type");
        const std::uint64_t first = values.at(1)->number("value"),
                            second = values.at(2)->number("value");
        const bool is_matrix = node.name().starts_with("matrix");
        const std::uint64_t size = node.number("size") / 8, lanes = is_matrix ? second : first;
        Type vector = repeated(lane, lanes);
        vector.name =
            fmt::format("{}{}{}", !is_matrix && second != 0 ? "packed_" : "", lane->name, lanes);
        vector.size = is_matrix ? size / first : size;
        vector.vector_or_matrix = true;
        if (!is_matrix) {
            return std::make_shared<Type>(std::move(vector));
        }
        Type matrix = repeated(std::make_shared<Type>(std::move(vector)), first);
        matrix.name = fmt::format("{}{}x{}", lane->name, first, second);
        matrix.vector_or_matrix = true;
        return std::make_shared<Type>(std::move(matrix));
    }

    /// It has no members if they do not tell its whole layout.
    TypeRef record(const Bare& type) {
        const std::string name = type.node->name().empty() ? type.alias : type.node->name();
        Type record{.kind = Type::Kind::structure,
                    .name = name.empty() ? "struct" : name.substr(0, name.find('<')),
                    .size = type.node->number("size") / 8};
        bool is_opaque = has_tag(*type.node, "DW_TAG_union_type");
        for (const Node* each : list(*type.node, "elements")) {
            const std::string_view flags = each->field("flags");
            if (has_tag(*each, "DW_TAG_inheritance") ||
                (has_tag(*each, "DW_TAG_member") && flags.find("Static") == flags.npos)) {
                is_opaque |= each->name().empty() || flags.find("BitField") != flags.npos;
                record.members.push_back(
                    {each->name(), each->number("offset") / 8, type_in(*each, "baseType")});
            }
        }
        // The library's `array` and `atomic` are what they hold.
        if (record.members.size() == 1 &&
            (record.members[0].name == "__elements" || record.members[0].name == "__value")) {
            return record.members[0].type;
        }
        record.members.resize(is_opaque ? 0 : record.members.size());
        return std::make_shared<Type>(std::move(record));
    }

    const llvm::Metadata& metadata_;
    std::map<const Node*, TypeRef> types_;
};

} // namespace

void read_layouts(const llvm::Unit& unit, std::span<Binding> bindings) {
    const llvm::Metadata& metadata = unit.metadata;
    const Node& signature = metadata.follow(*unit.function(llvm::entry_symbol).description, "type");
    const std::vector<const Node*> types = metadata.entries(metadata.follow(signature, "types"));
    LayoutReader reader(metadata);
    for (std::size_t i = 0; i < bindings.size(); ++i) {
        reader.read(*types.at(i + 1), bindings[i]);
    }
}

} // namespace kernlet::compiler::msl
