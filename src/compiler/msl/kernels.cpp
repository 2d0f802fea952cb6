#include "compiler/msl/kernels.hpp"

#include "core/text.hpp"

namespace kernlet::shader::msl {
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

} // namespace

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
    keep([&](const Declaration* c) { return c->scope == instance.scope; });
    keep([&](const Declaration* c) { return count_inside(tokens, c->parameters) == parameters; });
    keep([&](const Declaration* c) {
        return count_inside(tokens, c->range.begin + 1) == arguments;
    });
    if (candidates.size() != 1) {
        throw tokens.error(instance.name,
                           candidates.empty()
                               ? concat("no kernel template '", name, "' is defined")
                               : concat("several kernel templates called '", name,
                                        "' have as many parameters as this. Rename one of them."));
    }
    return *candidates[0];
}

} // namespace kernlet::shader::msl
