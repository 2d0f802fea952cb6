#include "compiler/read/wgsl/reflection.hpp"

#include "compiler/type_builder.hpp"

#include <algorithm>
#include <nlohmann/json.hpp>

namespace kernlet::compiler::wgsl {
namespace {

using nlohmann::json;

std::string text_of(const json& value) { return value.is_string() ? value.get<std::string>() : ""; }

/// The enumerator whose position `name` has in `names`.
template <class Enum> Enum named(const json& name, std::initializer_list<std::string_view> names) {
    return static_cast<Enum>(std::ranges::find(names, text_of(name)) - names.begin());
}

Scalar scalar_named(const json& name) {
    auto scalar = Scalar::boolean;
    while (scalar != Scalar::float64 && name_of(scalar) != text_of(name)) {
        scalar = static_cast<Scalar>(static_cast<int>(scalar) + 1);
    }
    return scalar;
}

/// Makes the types that bindings reach, each once.
class TypeTable {
  public:
    explicit TypeTable(const json& types) : types_(types), made_(types.size()) {}

    TypeRef at(std::size_t index) {
        return made_[index] ? made_[index] : made_[index] = make(types_[index]);
    }

  private:
    TypeRef make(const json& type) {
        if (type.contains("members")) {
            std::vector<Member> members;
            for (const json& member : type["members"]) {
                members.push_back({text_of(member["name"]), member["offset"], at(member["type"])});
            }
            return TypeBuilder::structure(text_of(type["name"]), std::move(members), type["size"]);
        }
        if (type.contains("element")) {
            return build_.array(at(type["element"]), type["length"], type["stride"]);
        }
        const Scalar scalar = scalar_named(type.at("scalar"));
        if (type.contains("columns")) {
            return build_.matrix(scalar, type["columns"], type["rows"]);
        }
        return type.contains("rows") ? build_.vector(scalar, type["rows"])
                                     : build_.scalar(scalar, type.contains("atomic"));
    }

    const json& types_;
    TypeBuilder build_{Language::wgsl};
    std::vector<TypeRef> made_;
};

} // namespace

std::vector<std::string> entries_in(const json& declared) {
    std::vector<std::string> names;
    for (const json& entry : declared["entries"]) {
        names.push_back(entry["name"]);
    }
    return names;
}

std::vector<DeclaredConstant> constants_in(const json& declared) {
    std::vector<DeclaredConstant> result;
    for (const json& constant : declared["constants"]) {
        const json& id = constant["id"];
        result.push_back({text_of(constant["name"]),
                          id.is_null() ? std::nullopt : std::optional(id.get<std::uint32_t>()),
                          scalar_named(constant["scalar"])});
    }
    return result;
}

std::vector<Binding> bindings_in(const json& declared, const std::string& entry,
                                 std::string_view file) {
    const json& uses =
        (*std::find_if(declared["entries"].begin(), declared["entries"].end(),
                       [&](const json& each) { return each["name"] == entry; }))["uses"];
    TypeTable types(declared["types"]);
    std::vector<Binding> variables;
    for (std::size_t i = 0; i < uses.size(); ++i) {
        const json& variable = declared["variables"][i];
        if (variable.is_null()) {
            continue;
        }
        Binding& binding = variables.emplace_back(Binding{
            .name = text_of(variable["name"]),
            .kind = named<BindingKind>(
                variable["kind"], {"storage", "uniform", "push_constant", "texture", "sampler"}),
            .group = variable.value("group", 0U),
            .index = variable.value("index", 0U),
            .writable = variable.value("writable", false),
            .used = uses[i]});
        if (variable.contains("count")) {
            binding.count = variable["count"].get<std::uint32_t>();
        }
        if (binding.kind == BindingKind::texture) {
            binding.texture = {
                named<TextureDimension>(variable["dimension"],
                                        {"1d", "2d", "2d_array", "cube", "3d"}),
                named<TextureType::Sample>(variable["sample"], {"float32", "uint32", "int32"}),
                variable.contains("format")};
            if (binding.texture.storage) {
                set_format(binding, text_of(variable["format"]), file);
            }
        } else if (binding.kind != BindingKind::sampler) {
            binding.type = types.at(variable["type"]);
        }
    }
    return arrange_bindings(std::move(variables), file);
}

} // namespace kernlet::compiler::wgsl
