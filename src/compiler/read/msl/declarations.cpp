#include "compiler/read/msl/declarations.hpp"

namespace kernlet::compiler::msl {
namespace {

using Kind = Declaration::Kind;

/// Keeps the scans that start at many tokens from taking quadratic time.
constexpr int longest_type = 24;

/// The `(` of the parameters of the operator function whose keyword is the token `i`.
std::size_t operator_parameters(const Tokens& tokens, std::size_t i, std::size_t end) {
    const std::size_t found = tokens.find({i + (tokens[i + 1].is("(") ? 3 : 1), end}, {"(", ";"});
    return tokens[found].is("(") ? found : none;
}

/// The word that `...name<arguments>` ends with, where `end` is one past it.
std::size_t name_before(const Tokens& tokens, std::size_t end) {
    const Token& last = tokens[end - 1];
    const std::size_t name = last.is(">") && last.partner != none ? last.partner - 1 : end - 1;
    return tokens[name].is_word() && !tokens[name].is_builtin_type() ? name : none;
}

/// Skips `alignas(...)` and `__attribute__((...))`.
std::size_t after_annotations(const Tokens& tokens, std::size_t i) {
    while (tokens[i].takes_operand() && tokens[i + 1].is("(")) {
        i = tokens.next(i + 1);
    }
    return i;
}

/// Finds the end of a declaration, and on the way its keyword, parameters and body.
struct Outline {
    Outline(const Tokens& tokens, Declaration& declaration, std::size_t limit) {
        bool initializer = false;
        bool member_initializers = false;
        std::size_t i = declaration.head;
        for (; i < limit && !tokens[i].is(";"); i = tokens.next(i)) {
            const Token& token = tokens[i];
            const bool function = declaration.parameters != none;
            if (initializer || declaration.body != none) {
                continue;
            }
            if (token.is("{")) {
                const bool follows_name = tokens[i - 1].is_word() || tokens[i - 1].is(">");
                if (function && !(member_initializers && follows_name)) {
                    declaration.body = i;
                    declaration.range.end = tokens.next(i);
                    return;
                }
                declaration.body = !function && keyword != none ? i : none;
                initializer = !function && keyword == none;
            } else if (token.is("=")) {
                initializer = true;
            } else if (function) {
                member_initializers |= token.is(":");
            } else if (token.is("operator")) {
                is_operator = true;
                declaration.parameters = operator_parameters(tokens, i, limit);
                initializer = declaration.parameters == none;
                i = initializer ? i : declaration.parameters;
            } else if (token.is("(") && !tokens[i - 1].takes_operand()) {
                declaration.parameters = i;
            } else if (keyword == none && token.is_any({"struct", "class", "union", "enum"})) {
                keyword = i;
            }
        }
        declaration.range.end = std::min(i + 1, limit);
    }

    std::size_t keyword = none;
    bool is_operator = false;
};

void add_declarators(const Tokens& tokens, Declaration& declaration, Range range) {
    for (const Range part : tokens.split(range)) {
        declaration.declarators.push_back({declarator_name(tokens, part), part});
    }
}

void classify(const Tokens& tokens, Declaration& declaration, const Outline& outline) {
    const Token& first = tokens[declaration.head];
    const std::size_t last = declaration.range.end - 1;
    if (first.is("template")) {
        declaration.kind = Kind::instantiation;
        declaration.name = name_before(tokens, std::min(declaration.parameters, last));
    } else if (first.is("using")) {
        if (tokens[declaration.head + 2].is("=")) {
            declaration.kind = Kind::alias;
            declaration.declarators = {{declaration.head + 1, {declaration.head + 1, last}}};
        }
    } else if (declaration.parameters != none) {
        if (!first.is("typedef")) {
            declaration.kind = Kind::function;
            declaration.name =
                outline.is_operator ? none : name_before(tokens, declaration.parameters);
        }
    } else if (declaration.body != none) {
        const bool is_enum = tokens[outline.keyword].is("enum");
        declaration.kind = is_enum ? Kind::enumeration : Kind::record;
        std::size_t name = outline.keyword + 1;
        name = after_annotations(tokens, name + (tokens[name].is_any({"class", "struct"}) ? 1 : 0));
        while (tokens[name + 1].is("::")) {
            name += 2;
        }
        declaration.name = tokens[name].is_word() ? name : none;
        add_declarators(tokens, declaration,
                        {after_annotations(tokens, tokens.next(declaration.body)), last});
    } else if (!first.is_any({";", "static_assert", "friend"})) {
        const bool forward = outline.keyword == declaration.head && last == declaration.head + 2;
        const bool alias = tokens.find({declaration.head, last}, {"typedef"}) != none;
        declaration.kind = alias || forward ? Kind::alias : Kind::variable;
        add_declarators(tokens, declaration, {declaration.head, last});
    }
}

} // namespace

Declaration parse_declaration(const Tokens& tokens, Range range) {
    Declaration declaration{.range = {range.begin, range.begin + 1}, .head = range.begin};
    const Token& first = tokens[range.begin];
    if (first.kind == Token::Kind::pragma) {
        return declaration;
    }
    if (first.is_any({"public", "private", "protected"}) && tokens[range.begin + 1].is(":")) {
        ++declaration.range.end;
        return declaration;
    }
    if (first.is("namespace") || (first.is("inline") && tokens[range.begin + 1].is("namespace"))) {
        const std::size_t body = tokens.find(range, {"{", ";"});
        if (tokens[body].is("{")) {
            declaration.kind = Kind::name_space;
            declaration.name = range.begin + (first.is("inline") ? 2 : 1);
            declaration.body = body;
            declaration.range.end = tokens.next(body);
            return declaration;
        }
    }
    if (first.is("extern") && tokens[range.begin + 1].kind == Token::Kind::string &&
        tokens[range.begin + 2].is("{") && range.begin + 2 < range.end) {
        declaration.kind = Kind::name_space;
        declaration.name = declaration.body = range.begin + 2;
        declaration.range.end = tokens.next(declaration.body);
        return declaration;
    }
    while (tokens[declaration.head].is("template") && tokens[declaration.head + 1].is("<")) {
        declaration.head = tokens.next(declaration.head + 1);
    }
    const Outline outline(tokens, declaration, range.end);
    classify(tokens, declaration, outline);
    return declaration;
}

std::vector<Declaration> parse_declarations(const Tokens& tokens, Range range) {
    std::vector<Declaration> declarations;
    while (!range.empty()) {
        range.begin = declarations.emplace_back(parse_declaration(tokens, range)).range.end;
    }
    return declarations;
}

std::size_t declarator_name(const Tokens& tokens, Range declarator) {
    std::size_t name = none;
    for (std::size_t i = declarator.begin; i < declarator.end; i = tokens.next(i)) {
        const Token& token = tokens[i];
        if (token.is_any({"=", "[", "{", ":"})) {
            break;
        }
        if (token.is("(") && tokens[i + 1].is_any({"&", "*"}) && tokens[i + 2].is_word()) {
            return i + 2;
        }
        if (token.is_any({"*", "&"})) {
            name = none;
        } else if (token.is_word() && !token.takes_operand()) {
            name = token.is_builtin_type() ? none : i;
        }
    }
    return name;
}

std::optional<Record> record_at(const Tokens& tokens, std::size_t i) {
    if (!tokens[i].is_any({"struct", "class", "union"}) || tokens[i - 1].is("enum")) {
        return std::nullopt;
    }
    Record record{.keyword = i};
    i = after_annotations(tokens, i + 1);
    for (int step = 0; step < longest_type && !tokens[i].is("{"); ++step, i = tokens.next(i)) {
        const Token& token = tokens[i];
        const bool expected = record.name == none || tokens[i - 1].is("::");
        if (token.is(":")) {
            record.has_base = true;
        } else if (token.is_word() && expected && !record.has_base) {
            record.name = i;
        } else if (!token.is_any({"::", "<", "final"}) &&
                   !(record.has_base && (token.is_word() || token.is(",")))) {
            return std::nullopt;
        }
    }
    if (!tokens[i].is("{")) {
        return std::nullopt;
    }
    record.body = i;
    record.anonymous =
        record.name == none && tokens[after_annotations(tokens, tokens.next(i))].is(";");
    record.members = parse_declarations(tokens, tokens.inside(i));
    return record;
}

bool starts_operand(const Tokens& tokens, std::size_t i) {
    const Token& before = tokens[i - 1];
    if (before.is(">")) {
        return before.partner == none && tokens[i].spaced;
    }
    return before.is_word() ? before.is_any({"return", "else", "case"})
                            : !before.is_any({")", "]"});
}

bool ends_condition(const Tokens& tokens, std::size_t i) {
    return tokens[i].is(")") &&
           tokens[tokens[i].partner - 1].is_any({"if", "for", "while", "switch", "constexpr"});
}

std::size_t operand_start(const Tokens& tokens, std::size_t end) {
    constexpr std::size_t longest = 256;
    for (std::size_t i = end - 1; i < end && end - i <= longest;) {
        const Token& token = tokens[i];
        if (token.is_any({"++", "--"})) {
            --i;
            continue;
        }
        const bool bracket = token.is_any({")", "]", ">"}) && token.partner != none;
        if (!bracket && (!token.is_word() || (token.is_keyword() && !token.is("this") &&
                                              !token.text.ends_with("_cast")))) {
            return none;
        }
        i = bracket ? token.partner : i;
        const Token& before = tokens[i - 1];
        const bool follows_operand = before.is_word() ? !before.is_statement_keyword()
                                                      : before.is_any({")", "]", ">"}) &&
                                                            before.partner != none &&
                                                            !ends_condition(tokens, i - 1);
        if (bracket ? !token.is(")") || follows_operand : before.is_any({".", "->", "::"})) {
            i -= bracket ? 1 : 2;
            continue;
        }
        while (tokens[i - 1].is("*") &&
               (starts_operand(tokens, i - 1) || ends_condition(tokens, i - 2))) {
            --i;
        }
        return end - i <= longest ? i : none;
    }
    return none;
}

bool is_bit_field(const Tokens& tokens, const Declaration::Declarator& field) {
    return tokens[tokens.find(field.range, {":", "="})].is(":");
}

bool is_global_scope(const Tokens& tokens, std::size_t i) {
    const Token& before = tokens[i - 1];
    const Token& opener = tokens[before.partner - 1];
    const bool qualifies = before.is_word() ? !before.is_keyword()
                           : before.is(">") ? before.partner != none && !opener.is("template")
                                            : before.is(")") && opener.is("decltype");
    return tokens[i].is("::") && !qualifies;
}

Range type_around(const Tokens& tokens, std::size_t i) {
    const auto belongs = [](const Token& token) {
        return token.is("::") ||
               (token.is_word() && !token.is_statement_keyword() &&
                !token.is_any({"static", "inline", "constexpr", "typedef", "extern", "friend",
                               "explicit", "operator", "METAL_FUNC", "__attribute__"}));
    };
    Range range{i, i + 1};
    for (int step = 0; step < longest_type; ++step) {
        const Token& before = tokens[range.begin - 1];
        if (before.is(">") && before.partner != none &&
            !tokens[before.partner - 1].is("template")) {
            range.begin = before.partner;
        } else if (belongs(before)) {
            --range.begin;
        }
        const Token& after = tokens[range.end];
        if (belongs(after) || (after.is("<") && after.partner != none) ||
            (after.is("(") && tokens[range.end - 1].is("decltype"))) {
            range.end = tokens.next(range.end);
        }
    }
    return range;
}

} // namespace kernlet::compiler::msl
