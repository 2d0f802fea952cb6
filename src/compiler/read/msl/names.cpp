// Follows C++'s scopes through the text. It knows no types, so it cannot look inside a base class,
// a namespace or an object. For a name from there it goes by all that the file declares.

#include "compiler/read/msl/names.hpp"

#include "compiler/read/msl/library.hpp"

#include <unordered_map>
#include <unordered_set>
#include <utility>

namespace kernlet::compiler::msl {
namespace {

using Owner = Token::Owner;
using Meaning = Token::Meaning;

enum class Place : std::uint8_t {
    name_space,
    record,
    enumeration,
    scoped_enumeration,
    /// Any other braces, and parentheses and square brackets.
    block,
    parentheses,
    template_parameters,
    /// After a `<` that is taken for a template's until something shows that it is not.
    arguments,
    doubtful_arguments,
};

/// How far the statement, parameter or argument that is being read has the shape of a declaration.
struct Statement {
    enum class State : std::uint8_t { before_type, after_type, other };

    State state = State::before_type;
    /// Whether a `*` or `&` now belongs to a declarator.
    bool surely_type = false;
    bool is_template = false;
    bool is_typedef = false;
    /// Whether a comma starts another declarator.
    bool declares_variables = false;
    bool is_label = false;
    /// What its `{` will open.
    Place body = Place::block;
};
using State = Statement::State;

struct Scope {
    std::size_t open = none;
    Place place = Place::name_space;
    Statement statement{};
    /// The tokens that declare its names, and those that last only to the end of the statement:
    /// parameters, and the variables of a `for`.
    std::vector<std::size_t> names{}, statement_names{};

    bool is_guess() const { return place >= Place::arguments; }
    bool has_members() const { return place <= Place::record; }
};

class Resolver {
  public:
    explicit Resolver(std::vector<Token>& tokens) : tokens_(tokens) {}

    void run() {
        visible_.clear();
        scopes_.assign(1, {});
        for (std::size_t i = 0; i < tokens_.size(); ++i) {
            // These three are specifiers only before a type.
            const Token& token = tokens_[i];
            const bool specifier =
                token.is_any({"vertex", "fragment"})
                    ? at(i + 1).is_word() && statement().state == State::before_type
                    : token.is("coherent") && (at(i + 1).is_qualifier() || at(i + 2).is("device"));
            if (specifier) {
                continue;
            }
            if (token.is_keyword()) {
                keyword(i);
            } else if (tokens_[i].is_word()) {
                word(i);
            } else if (tokens_[i].kind == Token::Kind::symbol) {
                symbol(i);
            } else if (tokens_[i].kind != Token::Kind::pragma) {
                statement().state = State::other;
            }
        }
    }

  private:
    const Token& at(std::size_t i) const { return i < tokens_.size() ? tokens_[i] : outside_; }
    Statement& statement() { return scopes_.back().statement; }

    /// The declaration in reach for the word `i`, or null.
    const Token* look_up(std::size_t i) const {
        const auto found = visible_.find(at(i).text);
        if (found == visible_.end() || found->second.empty() || at(i - 1).is("::")) {
            return nullptr;
        }
        const Token& declared = tokens_[found->second.back()];
        return at(i + 1).is("::") && declared.meaning < Meaning::name_space ? nullptr : &declared;
    }

    bool is_type(std::size_t i) const {
        const Token* declared = look_up(i);
        return declared ? declared->names_type()
                        : at(i).is_builtin_type() || is_library_type(at(i).text);
    }

    /// An arrow may also lead to a function's return type.
    bool is_member(std::size_t i) const {
        const bool returned = at(i - 2).is_any({")", "const", "mutable"}) &&
                              (scopes_.back().has_members() || at(i + 1).is_any({"{", "<", "::"}));
        return at(i - 1).is(".") || (at(i - 1).is("->") && !returned);
    }

    void declare(std::size_t i, Meaning meaning, Scope& scope) {
        Token& token = tokens_[i];
        const bool is_template = std::exchange(scope.statement.is_template, false);
        token.declaration = i;
        token.meaning = meaning;
        // A function in a block may be the prototype of one that is outside.
        token.owner = (meaning == Meaning::function && scope.place != Place::record) ||
                              (meaning == Meaning::name_space && !token.is("simd"))
                          ? Owner::either
                      : scope.place == Place::name_space ? Owner::user
                                                         : Owner::local;
        visible_[token.text].push_back(i);
        scope.names.push_back(i);
        Known& known = known_[token.text];
        known.as_template |= is_template;
        known.as_variable |= meaning == Meaning::variable && !is_template;
        known.as_field |= known.as_variable && scope.place == Place::record;
        known.outside_functions |= scope.place < Place::block;
        if (is_template) {
            templates_.insert(i);
        }
    }

    void forget(std::vector<std::size_t>& names) {
        for (auto name = names.rbegin(); name != names.rend(); ++name) {
            std::vector<std::size_t>& stack = visible_[tokens_[*name].text];
            stack.erase(std::find(stack.rbegin(), stack.rend(), *name).base() - 1);
        }
        names.clear();
    }

    void refer(std::size_t i) {
        Token& token = tokens_[i];
        const Token* declared = look_up(i);
        const auto known = known_.find(token.text);
        token.declaration = declared ? declared->declaration : none;
        if (declared) {
            token.meaning = declared->meaning;
            token.owner = declared->owner;
        } else if (known != known_.end() && known->second.outside_functions) {
            token.meaning = Meaning::unknown;
            const bool of_record = at(i - 1).is("::") && at(i - 2).meaning == Meaning::record;
            token.owner = of_record ? Owner::local : Owner::either;
        } else {
            token.meaning = is_library_type(token.text) ? Meaning::alias : Meaning::unknown;
            token.owner = Owner::library;
        }
    }

    /// What the word `i` declares by the keyword before it, as in `struct Name {`.
    Meaning introduced(std::size_t i) const {
        const Token& before = at(i - 1);
        const Token& after = at(i + 1);
        const Scope& scope = scopes_.back();
        const Token& keyword = before.is("...") ? at(i - 2) : before;
        if (scope.place == Place::template_parameters && keyword.is_any({"class", "typename"})) {
            return after.is_any({",", ">", "="}) ? Meaning::alias : Meaning::unknown;
        }
        const bool typed = scope.statement.state != State::before_type || before.is("::");
        if (scope.statement.body == Place::name_space) {
            return typed ? Meaning::unknown : Meaning::name_space;
        }
        if (scope.statement.body != Place::block && !typed &&
            after.is_any({"{", ":", ";", "final"})) {
            return Meaning::record;
        }
        return before.is("using") && after.is("=") ? Meaning::alias : Meaning::unknown;
    }

    /// What the declarator whose name is the word `i` declares.
    Meaning declared_by(std::size_t i) const {
        if (scopes_.back().statement.is_typedef) {
            return Meaning::alias;
        }
        // `T name(3)` is a variable.
        const Token& first = at(i + 2);
        const Token* argument = look_up(i + 2);
        const bool has_value = first.is_word() ? argument && argument->meaning == Meaning::variable
                                               : !first.is_any({")", "::", "..."});
        return at(i + 1).is("(") && !has_value ? Meaning::function : Meaning::variable;
    }

    /// Whether the word `i` is the name in `T (*name)(...)` or `T (&name)[3]`.
    bool is_bracketed_declarator(std::size_t i) const {
        if (!at(i - 2).is("(") || !at(i - 1).is_any({"*", "&"}) || !at(i + 1).is(")") ||
            !at(i + 2).is_any({"(", "["})) {
            return false;
        }
        return after_type_ == i - 2;
    }

    void word(std::size_t i) {
        Scope& scope = scopes_.back();
        Statement& current = scope.statement;
        Token& token = tokens_[i];
        const bool enumerator =
            current.state == State::before_type &&
            (scope.place == Place::enumeration || scope.place == Place::scoped_enumeration);
        if (is_member(i)) {
            token.owner = Owner::local;
            current.state = State::other;
        } else if (enumerator || is_bracketed_declarator(i)) {
            Scope& home =
                scopes_[scopes_.size() - (scope.place == Place::scoped_enumeration ? 1 : 2)];
            declare(i,
                    home.statement.is_typedef && !enumerator ? Meaning::alias : Meaning::variable,
                    home);
            current.state = State::other;
        } else if (const Meaning meaning = introduced(i); meaning != Meaning::unknown) {
            declare(i, meaning, scope);
            current.state = State::other;
        } else if (current.state == State::after_type && !scope.is_guess() && !at(i - 1).is("::") &&
                   !at(i + 1).is_any({"::", "<"})) {
            declare(i, declared_by(i), scope);
            current.declares_variables = token.meaning != Meaning::function;
            current.body = Place::block;
            current.state = State::other;
        } else {
            refer(i);
            const bool value = token.meaning == Meaning::variable;
            if (value || (current.state == State::after_type && !at(i - 1).is("::"))) {
                current.state = State::other;
            } else if (current.state == State::before_type && !at(i + 1).is("::")) {
                current.state = State::after_type;
                current.surely_type |= token.names_type();
            }
        }
    }

    void keyword(std::size_t i) {
        const Token& token = tokens_[i];
        Statement& current = statement();
        if (token.is_any({"struct", "class", "union"})) {
            current.body = at(i - 1).is("enum") ? Place::scoped_enumeration : Place::record;
            current.surely_type = true;
        } else if (token.is_any({"enum", "namespace"}) && !at(i - 1).is("using")) {
            current.body = token.is("enum") ? Place::enumeration : Place::name_space;
        } else if (token.is_builtin_type() || token.is("decltype")) {
            current.state = current.state == State::other ? State::other : State::after_type;
            current.surely_type = true;
        } else if (token.is_qualifier()) {
            current.surely_type = true;
            current.is_typedef |= token.is("typedef");
        } else if (!token.is("template") && !token.takes_operand()) {
            current.is_label |= token.is_any({"case", "default", "public", "private", "protected"});
            current.state = State::other;
        }
    }

    /// What the `<` at `i` opens. A block stands for nothing.
    Place after_less(std::size_t i) const {
        const Token& name = at(i - 1);
        if (name.is("template")) {
            return Place::template_parameters;
        }
        if (!name.is_word() || name.is("operator")) {
            return Place::block;
        }
        if (name.is_keyword() || at(i - 2).is("template") || at(i + 1).is_qualifier() ||
            (is_type(i + 1) && at(i + 2).is_any({",", ">"}))) {
            return name.is_any({"true", "false", "this"}) ? Place::block : Place::arguments;
        }
        const auto found = known_.find(name.text);
        const Known known = found == known_.end() ? Known() : found->second;
        if (name.declaration != none && !is_member(i - 1)) {
            // A field that is declared further down would hide what is outside its record.
            const bool sure = templates_.contains(name.declaration) && !known.as_field;
            return sure ? Place::arguments
                   : name.meaning == Meaning::variable && !templates_.contains(name.declaration)
                       ? Place::block
                       : Place::doubtful_arguments;
        }
        const bool member = is_member(i - 1);
        if (known.as_template || (!member && is_library_name(name.text))) {
            return known.as_variable ? Place::doubtful_arguments : Place::arguments;
        }
        // What is left of the library is functions, and constants in capitals.
        return member || known.as_variable || (name.text[0] >= 'A' && name.text[0] <= 'Z')
                   ? Place::block
                   : Place::doubtful_arguments;
    }

    void open(std::size_t i, Place place) { scopes_.push_back({.open = i, .place = place}); }

    /// Leaves the innermost scope. The names of parameters stay for the body that may follow.
    Place close() {
        Scope scope = std::move(scopes_.back());
        scopes_.pop_back();
        forget(scope.statement_names);
        if (scope.place == Place::parentheses || scope.place == Place::template_parameters) {
            std::vector<std::size_t>& kept = scopes_.back().statement_names;
            kept.insert(kept.end(), scope.names.begin(), scope.names.end());
        } else {
            forget(scope.names);
        }
        return scope.place;
    }

    void drop_guess() {
        close();
        statement().state = State::other;
    }

    void end_statement() {
        forget(scopes_.back().statement_names);
        statement() = {};
    }

    void angle(std::size_t i) {
        Token& token = tokens_[i];
        token.partner = none;
        const Scope& scope = scopes_.back();
        if (const Place place = token.is("<") ? after_less(i) : Place::block;
            place != Place::block) {
            return open(i, place);
        }
        if (token.is("<") || scope.place < Place::template_parameters) {
            statement().state = State::other;
            return;
        }
        const bool shift = at(i + 1).is(">") && !at(i + 1).spaced &&
                           scopes_[scopes_.size() - 2].place < Place::template_parameters;
        if (shift) {
            return drop_guess();
        }
        token.partner = scope.open;
        tokens_[scope.open].partner = i;
        if (close() == Place::template_parameters) {
            statement().is_template = token.partner + 1 != i;
        } else if (at(i + 1).is("::") && statement().state == State::after_type) {
            statement().state = State::before_type;
        }
    }

    void close_bracket(std::size_t i) {
        const Place place = close();
        Statement& current = statement();
        if (!tokens_[i].is("}")) {
            if (!at(tokens_[i].partner - 1).takes_operand()) {
                current.state = State::other;
            }
        } else if (place != Place::block && place != Place::name_space) {
            current = {
                .state = State::after_type, .surely_type = true, .is_typedef = current.is_typedef};
        } else if (current.declares_variables || at(i + 1).is_any({",", "else"}) ||
                   (at(i + 1).is("{") && scopes_.back().has_members())) {
            current.state = State::other;
        } else {
            end_statement();
            const bool goes_on =
                at(i + 1).kind == Token::Kind::symbol && !at(i + 1).is("::") && !at(i + 1).is("{");
            statement().state = goes_on ? State::other : State::before_type;
        }
    }

    void comma() {
        Scope& scope = scopes_.back();
        const bool list = scope.place >= Place::parentheses && !at(scope.open - 1).is("for");
        if (list || scope.place == Place::enumeration || scope.place == Place::scoped_enumeration) {
            end_statement();
        } else {
            scope.statement.surely_type = true;
            scope.statement.state =
                scope.statement.declares_variables ? State::after_type : State::other;
        }
    }

    void symbol(std::size_t i) {
        const Token& token = tokens_[i];
        const bool ends = token.is_any({")", "]", "}", ";"});
        while ((ends && scopes_.back().place >= Place::template_parameters) ||
               (scopes_.back().place == Place::doubtful_arguments &&
                token.is_any({"?", "&&", "||"}))) {
            drop_guess();
        }
        Statement& current = statement();
        const bool declarator = current.state == State::after_type && current.surely_type;
        if (token.is_any({"<", ">"})) {
            angle(i);
        } else if (token.is("{")) {
            const bool linkage = at(i - 1).kind == Token::Kind::string;
            open(i, linkage ? Place::name_space : std::exchange(current.body, Place::block));
        } else if (token.is_any({"(", "["})) {
            after_type_ = declarator ? i : none;
            open(i, Place::parentheses);
        } else if (token.is(";") || (token.is(":") && current.is_label)) {
            end_statement();
        } else if (ends) {
            close_bracket(i);
        } else if (token.is(",")) {
            comma();
        } else if (!token.is("::") && !(declarator && token.is_any({"*", "&", "&&"})) &&
                   !token.is("...")) {
            current.state = State::other;
        }
    }

    /// How the file declares a name, wherever it does.
    struct Known {
        bool as_template = false;
        bool as_variable = false;
        bool as_field = false;
        bool outside_functions = false;
    };

    std::vector<Token>& tokens_;
    Token outside_;
    std::vector<Scope> scopes_;
    /// The declarations in reach, the innermost last.
    std::unordered_map<std::string_view, std::vector<std::size_t>> visible_;
    std::unordered_map<std::string_view, Known> known_;
    std::unordered_set<std::size_t> templates_;
    /// The last bracket that came straight after a type.
    std::size_t after_type_ = none;
};

} // namespace

void resolve_names(std::vector<Token>& tokens) {
    Resolver resolver(tokens);
    resolver.run();
    // Again, as a class may use a member before it declares it.
    resolver.run();
}

} // namespace kernlet::compiler::msl
