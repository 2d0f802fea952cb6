#include "compiler/read/msl/kernels.hpp"

#include "compiler/interface.hpp"
#include "compiler/read/source/nesting.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

namespace kernlet::compiler::msl {
namespace {

using Kind = Declaration::Kind;

std::string host_name(const Attribute& attribute) {
    std::string name;
    for (const Token& part : attribute.argument) {
        if (part.kind == Token::Kind::string && part.text.size() >= 2) {
            name += part.text.substr(1, part.text.size() - 2);
        }
    }
    return name;
}

bool is_primary_template(const Tokens& tokens, const Declaration& declaration) {
    return declaration.is_template() && !tokens[declaration.range.begin + 2].is(">");
}

std::size_t count_inside(const Tokens& tokens, std::size_t open) {
    return tokens[open].partner == none ? 0 : tokens.split(tokens.inside(open)).size();
}

bool is_kernel_template(const Module& module, const Declaration& declaration) {
    return declaration.kind == Kind::function && declaration.name != none &&
           declaration.body != none && is_primary_template(module.tokens, declaration) &&
           module.is_kernel(declaration);
}

/// The kernel template that `entry` names, with or without arguments, or null.
const Declaration* template_of(const Module& module, std::string_view entry) {
    const std::string_view name = entry.substr(0, entry.find_first_of(" <"));
    for (const Declaration* found : module.find(name.substr(name.rfind(':') + 1))) {
        if (is_kernel_template(module, *found)) {
            return found;
        }
    }
    return nullptr;
}

} // namespace

std::optional<Preprocessed> with_instantiation(const Module& module,
                                               const std::vector<Kernel>& kernels,
                                               const std::string& entry) {
    if (!entry.ends_with('>') || entry.find_first_of(";{}#\"\\\n") != none ||
        !template_of(module, entry) || std::ranges::count(kernels, entry, &Kernel::name) != 0) {
        return std::nullopt;
    }
    Preprocessed longer = module.tokens.source();
    longer.origins.push_back({std::uint32_t(longer.files.size()), 1});
    longer.files.push_back({"entry", entry + '\n'});
    longer.text += fmt::format("template [[kernel, host_name(\"{}\")]] decltype({}) {};\n", entry,
                               entry, entry);
    check_nesting(longer, Language::msl);
    const std::vector<Kernel> found = find_kernels(Module(longer));
    if (std::ranges::count(found, entry, &Kernel::name) == 0) {
        throw longer.error(
            longer.origins.size(),
            "this is not a kernel template's name with its arguments, such as scale<half, 4>");
    }
    return longer;
}

Kernel choose_kernel(const Module& module, const std::vector<Kernel>& kernels,
                     const std::string& entry) {
    const Tokens& tokens = module.tokens;
    std::vector<std::string> names;
    std::ranges::transform(kernels, std::back_inserter(names), &Kernel::name);
    const Declaration* generic = template_of(module, entry);
    for (const Declaration& declaration : module.declarations) {
        if (!generic && names.empty() && is_kernel_template(module, declaration)) {
            generic = &declaration;
        }
    }
    if (generic && std::ranges::count(names, entry) == 0) {
        const std::string name = fmt::format("{}{}", generic->scope, tokens[generic->name].text);
        throw tokens.error(
            generic->name,
            fmt::format(
                "'{}' is a template. Give its arguments in the entry, as in entry=\"{}<...>\".{}",
                name, name,
                names.empty()
                    ? ""
                    : " The file's entry points are: " + fmt::to_string(fmt::join(names, ", "))));
    }
    const auto chosen = std::ranges::find(
        kernels, choose_entry(names, entry, tokens.source().files[0].name), &Kernel::name);
    if (const auto second =
            std::ranges::find(chosen + 1, kernels.end(), chosen->name, &Kernel::name);
        second != kernels.end()) {
        throw tokens.error(second->declaration->name,
                           fmt::format("there are two kernels called '{}'", chosen->name));
    }
    return *chosen;
}

std::vector<Kernel> find_kernels(const Module& module) {
    const Tokens& tokens = module.tokens;
    std::vector<Kernel> kernels;
    Names templates;
    for (const Declaration& declaration : module.declarations) {
        const bool instantiation = declaration.kind == Kind::instantiation;
        if (declaration.name == none || (!instantiation && declaration.kind != Kind::function)) {
            continue;
        }
        const std::string_view name = tokens[declaration.name].text;
        if (!module.is_kernel(declaration) && !(instantiation && templates.contains(name))) {
            continue;
        }
        const Range specifiers{declaration.range.begin, declaration.specifiers().end};
        if (is_primary_template(tokens, declaration)) {
            templates.insert(name);
        } else if (instantiation || declaration.body != none) {
            const Attribute* renamed = tokens.attribute(specifiers, "host_name");
            kernels.push_back(
                {renamed ? host_name(*renamed)
                         : declaration.scope + tokens.spelling({declaration.name, specifiers.end}),
                 &declaration});
        }
    }
    return kernels;
}

const Declaration& definition_of(const Module& module, const Kernel& kernel) {
    const Tokens& tokens = module.tokens;
    const Declaration& instance = *kernel.declaration;
    if (instance.kind != Kind::instantiation) {
        return instance;
    }
    const std::string_view name = tokens[instance.name].text;
    std::vector<const Declaration*> candidates;
    for (const Declaration* candidate : module.find(name)) {
        if (candidate->kind == Kind::function && candidate->body != none &&
            is_primary_template(tokens, *candidate)) {
            candidates.push_back(candidate);
        }
    }
    const auto keep = [&](auto matches) {
        if (std::ranges::any_of(candidates, matches)) {
            std::erase_if(candidates, [&](const Declaration* c) { return !matches(c); });
        }
    };
    const std::size_t parameters = count_inside(tokens, instance.parameters);
    const std::size_t arguments = count_inside(tokens, instance.name + 1);
    keep([&](const Declaration* c) { return module.is_kernel(*c); });
    std::string qualifier;
    for (std::size_t i = instance.name - 1; tokens[i].is("::") && !is_global_scope(tokens, i);
         i -= 2) {
        qualifier.insert(0, tokens.spelling({i - 1, i}) + "::");
    }
    keep([&](const Declaration* c) { return c->scope == instance.scope + qualifier; });
    keep([&](const Declaration* c) { return count_inside(tokens, c->parameters) == parameters; });
    keep([&](const Declaration* c) {
        return count_inside(tokens, c->range.begin + 1) == arguments;
    });
    if (candidates.size() != 1) {
        throw tokens.error(instance.name,
                           candidates.empty()
                               ? fmt::format("no kernel template '{}' is defined", name)
                               : fmt::format("several kernel templates called '{}' have as many "
                                             "parameters as this. Rename one of them.",
                                             name));
    }
    return *candidates[0];
}

} // namespace kernlet::compiler::msl
