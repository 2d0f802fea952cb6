#include "compiler/read/msl/module.hpp"

namespace kernlet::compiler::msl {

using Kind = Declaration::Kind;

Module::Module(const Preprocessed& source) : tokens(source) {
    add_scope({0, tokens.size()}, "");
    for (const Declaration& declaration : declarations) {
        if (declaration.name != none && declaration.kind != Kind::instantiation) {
            by_name_[tokens[declaration.name].text].push_back(&declaration);
        }
        for (const auto& declarator : declaration.declarators) {
            by_name_[tokens[declarator.name].text].push_back(&declaration);
        }
    }
}

// The limit on nested brackets bounds the recursion.
void Module::add_scope(Range range, const std::string& scope) {
    constexpr std::size_t longest_scope = 1024;
    if (scope.size() > longest_scope) {
        throw tokens.error(range.begin,
                           "the name of this namespace is over the limit of 1024 bytes");
    }
    for (Declaration& declaration : parse_declarations(tokens, range)) {
        if (declaration.kind == Kind::name_space) {
            const std::string name = tokens.spelling({declaration.name, declaration.body});
            add_scope(tokens.inside(declaration.body), name.empty() ? scope : scope + name + "::");
        } else {
            declaration.scope = scope;
            declarations.push_back(std::move(declaration));
        }
    }
}

std::span<const Declaration* const> Module::find(std::string_view name) const {
    const auto found = by_name_.find(name);
    return found == by_name_.end() ? std::span<const Declaration* const>() : found->second;
}

bool Module::is_kernel(const Declaration& declaration) const {
    const Range specifiers = declaration.specifiers();
    return tokens.find(specifiers, {"kernel"}) != none ||
           tokens.attribute({declaration.range.begin, specifiers.end}, "kernel");
}

bool Module::is_always_needed(const Declaration& declaration) const {
    const auto unnamed = [](const auto& declarator) { return declarator.name == none; };
    switch (declaration.kind) {
    case Kind::instantiation: return false;
    case Kind::function: return declaration.name == none;
    case Kind::record:
        // Only the library may name a specialization of one of its own templates.
        return declaration.name == none
                   ? declaration.declarators.empty()
                   : tokens[declaration.name + 1].is("<") &&
                         find(tokens[declaration.name].text)[0] == &declaration;
    case Kind::variable:
    case Kind::alias:
        // With one token before the semicolon it declares nothing, and the compiler should say so.
        return std::ranges::any_of(declaration.declarators, unnamed) ||
               declaration.range.end <= declaration.head + 2;
    default: return true;
    }
}

bool Module::is_needed_by(std::size_t use, const Declaration& declaration) const {
    // Variables are often called like an entry point, which nothing calls.
    const bool entry_point =
        declaration.kind == Kind::function && !declaration.is_template() &&
        (is_kernel(declaration) ||
         tokens.find(declaration.specifiers(), {"vertex", "fragment"}) != none);
    return !entry_point || tokens[use + 1].is("(") || tokens[use - 2].is("decltype");
}

Selection Module::select(const Declaration& entry) {
    Selection selection;
    std::vector<bool> needed(declarations.size());
    std::vector<const Declaration*> pending;
    Names calls;
    const auto need = [&](const Declaration& declaration) {
        if (!needed[&declaration - declarations.data()]) {
            needed[&declaration - declarations.data()] = true;
            pending.push_back(&declaration);
        }
    };
    need(entry);
    for (const Declaration& declaration : declarations) {
        if (is_always_needed(declaration)) {
            need(declaration);
        }
    }
    while (!pending.empty()) {
        const Declaration& user = *pending.back();
        pending.pop_back();
        for (std::size_t i = user.range.begin; i < user.range.end; ++i) {
            const Token& token = tokens[i];
            const bool own_name = i == user.name && !user.is_template() && is_kernel(user) &&
                                  user.kind == Kind::function;
            if (token.is("for") && tokens.find(tokens.inside(i + 1), {";"}) == none) {
                // A range-for calls these two without naming them.
                for (const std::string_view name : {"begin", "end"}) {
                    if (calls.insert(name).second) {
                        std::ranges::for_each(find(name), [&](auto* found) { need(*found); });
                    }
                }
            }
            if (!token.is_word() || own_name || token.owner == Token::Owner::local) {
                continue;
            }
            if (token.may_be_librarys()) {
                selection.words.insert(token.text);
            }
            const bool call = tokens[i + 1].is_any({"(", "<"}) || tokens[i - 2].is("decltype");
            const bool new_word = selection.used.insert(token.text).second;
            const bool new_call = call && calls.insert(token.text).second;
            if (new_word || new_call) {
                for (const Declaration* declaration : find(token.text)) {
                    if (is_needed_by(i, *declaration)) {
                        need(*declaration);
                    }
                }
            }
        }
    }
    for (std::size_t i = 0; i < declarations.size(); ++i) {
        if (needed[i]) {
            selection.declarations.push_back(&declarations[i]);
        } else {
            tokens.erase(declarations[i].range);
        }
    }
    return selection;
}

} // namespace kernlet::compiler::msl
