#include "compiler/wgsl/naga.hpp"

#include "compiler/type_builder.hpp"
#include "compiler/wgsl/respell.hpp"
#include "core/text.hpp"

#include <algorithm>
#include <nlohmann/json.hpp>

// Defined in naga/src/lib.rs.
extern "C" {
struct KernletNaga;
struct KernletBytes {
    const char* data;
    std::size_t size;
};
KernletNaga* kernlet_naga_open();
void kernlet_naga_close(KernletNaga*);
KernletBytes kernlet_naga_parse(KernletNaga*, KernletBytes language, KernletBytes source);
KernletBytes kernlet_naga_emit(KernletNaga*, KernletBytes request);
KernletBytes kernlet_naga_code(const KernletNaga*);
}

namespace kernlet::shader {
namespace {

using nlohmann::json;

KernletBytes bytes_of(std::string_view text) { return {text.data(), text.size()}; }
std::string_view view_of(KernletBytes bytes) { return {bytes.data, bytes.size}; }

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
    TypeTable(const json& types, Language language)
        : types_(types), build_(language), made_(types.size()) {}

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
    TypeBuilder build_;
    std::vector<TypeRef> made_;
};

} // namespace

struct NagaShader::Session {
    std::unique_ptr<KernletNaga, decltype(&kernlet_naga_close)> naga{kernlet_naga_open(),
                                                                     kernlet_naga_close};
    json declared;
};

NagaShader::NagaShader(const Preprocessed& source, Language language)
    : source_(source), language_(language), session_(std::make_unique<Session>()) {
    const std::string text =
        language == Language::spirv ? source.text : respelt_for_naga(source.text, language);
    const char* name = language == Language::wgsl   ? "wgsl"
                       : language == Language::glsl ? "glsl"
                                                    : "spirv";
    session_->declared =
        checked(view_of(kernlet_naga_parse(session_->naga.get(), bytes_of(name), bytes_of(text))));
}

NagaShader::~NagaShader() = default;

json NagaShader::checked(std::string_view reply) const {
    json result = json::parse(reply);
    if (!result.contains("error")) {
        return result;
    }
    std::string message = result["error"];
    if (language_ == Language::spirv) {
        message =
            "only a Vulkan device can run this SPIR-V, as naga cannot translate it: " + message;
    } else if (language_ == Language::glsl && !session_->declared.is_object()) {
        message += glsl_advice(source_.text);
    }
    throw source_.error(result["line"], message);
}

std::vector<std::string> NagaShader::entries() const {
    std::vector<std::string> names;
    for (const json& entry : session_->declared["entries"]) {
        names.push_back(entry["name"]);
    }
    return names;
}

std::vector<DeclaredConstant> NagaShader::constants() const {
    std::vector<DeclaredConstant> result;
    for (const json& constant : session_->declared["constants"]) {
        const json& id = constant["id"];
        result.push_back({text_of(constant["name"]),
                          id.is_null() ? std::nullopt : std::optional(id.get<std::uint32_t>()),
                          scalar_named(constant["scalar"])});
    }
    return result;
}

std::vector<Binding> NagaShader::bindings(const std::string& entry) const {
    const json& declared = session_->declared;
    const json& uses =
        (*std::find_if(declared["entries"].begin(), declared["entries"].end(),
                       [&](const json& each) { return each["name"] == entry; }))["uses"];
    TypeTable types(declared["types"], language_);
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
        if (binding.kind == BindingKind::texture) {
            binding.texture = {
                named<TextureDimension>(variable["dimension"],
                                        {"1d", "2d", "2d_array", "cube", "3d"}),
                named<TextureType::Sample>(variable["sample"], {"float32", "uint32", "int32"}),
                variable.contains("format")};
            if (binding.texture.storage) {
                set_format(binding, text_of(variable["format"]), source_.files[0].name);
            }
        } else if (binding.kind != BindingKind::sampler) {
            binding.type = types.at(variable["type"]);
        }
        if (language_ == Language::glsl) {
            unwrap_block(binding);
        }
    }
    return arrange_bindings(std::move(variables), source_.files[0].name);
}

NagaShader::Output NagaShader::emit(const Program& program,
                                    const std::vector<SetConstant>& constants,
                                    const Environment& environment) {
    json request = {{"entry", program.entry},
                    {"device", environment.device},
                    {"features", environment.features},
                    {"max_group_memory", environment.limits.max_group_memory},
                    {"on_cpu", environment.target == Target::cpu},
                    {"zero_group_memory", language_ != Language::spirv}};
    if (program.group_size) {
        request["group_size"] = *program.group_size;
    }
    if (environment.target == Target::spirv) {
        request["spirv_version"] = environment.spirv_version;
    }
    for (const auto& [declared, number, bits] : constants) {
        request["constants"][declared.id ? concat(*declared.id) : declared.name] = number;
    }
    for (const Binding& binding : program.bindings) {
        const bool has_slot = binding.kind != BindingKind::push_constant;
        request["slots"].push_back(has_slot ? json{binding.group, binding.index} : json());
    }
    KernletNaga* naga = session_->naga.get();
    const json reply = checked(view_of(kernlet_naga_emit(naga, bytes_of(request.dump()))));
    return {reply["group_size"], reply["group_memory"],
            std::string(view_of(kernlet_naga_code(naga))), reply.value("whole_group", false)};
}

} // namespace kernlet::shader
