// See metal/index_checks.h for what an access becomes. The compiler knows the types, so it is
// enough here to find each operand's tokens.

#include "compiler/read/msl/debugging.hpp"

#include <fmt/format.h>

namespace kernlet::compiler::msl {
namespace {

class Accesses {
  public:
    Accesses(Rewrite& rewrite, Sites& sites)
        : rewrite_(rewrite), tokens_(rewrite.tokens), sites_(sites), checks_(sites.checks) {
        for (const Record& record : rewrite.records) {
            record_bodies_.insert(record.body);
            for (const Declaration& member : record.members) {
                for (const auto& field : member.declarators) {
                    if (is_bit_field(tokens_, field)) {
                        bit_fields_.insert(tokens_[field.name].text);
                    }
                }
            }
        }
        rewrite.for_each_token([&](std::size_t i) {
            if (tokens_[i - 1].is("&") && tokens_[i].declaration != i) {
                address_taken_.insert(tokens_[i].declaration);
            }
        });
    }

    void function(const Declaration& function) {
        is_constexpr_ = tokens_.find(function.specifiers(), {"constexpr"}) != none;
        body_end_ = tokens_[function.body].partner;
        for (const Range parameter : tokens_.split(tokens_.inside(function.parameters))) {
            if (tokens_.find(parameter, {"threadgroup"}) != none) {
                shared_.insert(declarator_name(tokens_, parameter));
            }
        }
        walk(function.body);
    }

  private:
    std::uint32_t site(std::size_t i, Range named = {}) {
        constexpr std::size_t longest = 64;
        const bool cut = named.end > named.begin + longest;
        named.end = cut ? named.begin + longest : named.end;
        return sites_.add(tokens_[i].line, tokens_.spelling(named) + (cut ? " ..." : ""));
    }

    bool declares(std::size_t i) const { return tokens_[i].declaration == i; }

    /// Statements, declarations or expressions in brackets, whose nesting bounds the recursion.
    void walk(std::size_t open) {
        const Range range = tokens_.inside(open);
        std::size_t statement = range.begin;
        // Whether a `*` or `&` here has no left operand.
        bool unary = true;
        for (std::size_t i = range.begin; i < range.end;) {
            const Token& token = tokens_[i];
            if (const std::size_t end = unary || !token.is_any({"*", "&"}) ? operand(i) : i;
                end > i) {
                assignment({i, end});
                i = end;
                unary = false;
            } else if (declares(i)) {
                declare(i, {statement, range.end}, open);
                i = after_declarator(i + 1);
                unary = false;
            } else {
                unary = !token.is_word() || token.is_statement_keyword() || token.is("constexpr");
                i = other(i, range.end);
                statement = token.is_any({";", "{", ":"}) || token.kind == Token::Kind::pragma
                                ? i
                                : statement;
            }
        }
    }

    std::size_t after_declarator(std::size_t i) {
        while (tokens_[i].is("[")) {
            i = tokens_.next(i);
        }
        if (tokens_[i].is_any({"(", "{"})) {
            walk(i);
            return tokens_.next(i);
        }
        return i;
    }

    /// Passes what is no operand, and returns the token to go on at.
    std::size_t other(std::size_t i, std::size_t limit) {
        const Token& token = tokens_[i];
        if (token.is_any({"typedef", "using", "static_assert", "case"})) {
            return std::min(tokens_.find({i, limit}, {";", ":"}), limit);
        }
        if (token.is_any({"[", "operator"})) { // a lambda's captures, or the head of a method
            const std::size_t body = tokens_.find({i, limit}, {"{", ";", "="});
            return tokens_[body].is("{") ? body : tokens_.next(i);
        }
        if (token.is("return") && tokens_[i + 1].is(";") && i + 2 != body_end_ && checks_.barrier) {
            tokens_.wrap({i, i + 2}, "{ __kl::leaving();", "}");
        }
        const std::size_t open =
            token.is_any({"if", "for", "while", "switch", "constexpr"}) ? i + 1 : i;
        if (tokens_[open].is_any({"(", "{"})) {
            walk(open);
            return tokens_.next(open);
        }
        return tokens_.next(i);
    }

    /// Makes a variable known to metal/variables.h, after its statement.
    void declare(std::size_t name, Range statement, std::size_t block) {
        const std::size_t end = tokens_.find({name, statement.end}, {";"});
        std::size_t before = name - 1;
        while (tokens_[before].is_any({"const", "volatile", "__restrict", "__restrict__"})) {
            --before;
        }
        const bool is_array = tokens_[name + 1].is("[");
        const bool indirect = tokens_[before].is_any({"*", "&", "&&"}) && !is_array;
        if (!tokens_[block].is("{") || record_bodies_.contains(block) || end == none || indirect ||
            tokens_[name].meaning != Token::Meaning::variable) {
            return;
        }
        const Range specifiers{statement.begin, name};
        const std::string_view text = tokens_[name].text;
        if (tokens_.find(specifiers, {"threadgroup"}) != none && !tokens_[before].is("*")) {
            shared_.insert(name);
            const bool initialized = tokens_[name + 1].is_any({"=", "{"});
            tokens_.insert_after(end,
                                 fmt::format("__kl::declare_object({}, __kl::Memory::{}{});",
                                             sites_.add_name(std::string(text)),
                                             initialized ? "zeroed_group, " : "group, ", text));
            return;
        }
        // A `case` may not jump past an object with a constructor.
        const bool in_switch =
            tokens_[block - 1].is(")") && tokens_[tokens_[block - 1].partner - 1].is("switch");
        const bool taken = address_taken_.contains(name);
        if (rewrite_.target == Target::cpu && !is_constexpr_ && !in_switch &&
            (taken || is_array || !tokens_[before].is_builtin_type())) {
            tokens_.insert_after(
                end, fmt::format("const __kl::local __local{}({}, {:d});", name, text, taken));
        }
    }

    bool is_cast(std::size_t open) const {
        const std::size_t close = tokens_[open].partner;
        const Token &first = tokens_[open + 1], &last = tokens_[close - 1];
        return last.is_any({"*", "&"}) || first.is_qualifier() ||
               (first.is_word() && type_around(tokens_, open + 1).end == close &&
                (last.is(">") || last.names_type() || last.is_builtin_type()));
    }

    /// The end of the name, literal or parentheses at `i`, or `i` if there is none.
    std::size_t primary(std::size_t i) {
        const Token& token = tokens_[i];
        if (token.is("(")) {
            walk(i);
            return tokens_.next(i);
        }
        if (token.takes_operand() && tokens_[i + 1].is("(") && !token.is("static_assert")) {
            return tokens_.next(i + 1);
        }
        if (token.kind == Token::Kind::number || token.kind == Token::Kind::string ||
            token.is_any({"this", "true", "false", "nullptr"})) {
            return i + 1;
        }
        const std::size_t first = token.is("::") ? i + 1 : i;
        const Token& name = tokens_[first];
        const bool converts =
            name.text.ends_with("_cast") || (name.is_builtin_type() && tokens_[first + 1].is("("));
        if (!name.is_word() || declares(first) || (name.is_keyword() && !converts)) {
            return i;
        }
        std::size_t end = after_name(first);
        while (tokens_[end].is("::") && tokens_[end + 1].is_word()) {
            end = after_name(end + 1);
        }
        return end;
    }

    std::size_t after_name(std::size_t i) const {
        i += tokens_[i].is("template") ? 2 : 1;
        return tokens_[i].is("<") && tokens_[i].partner != none ? tokens_.next(i) : i;
    }

    /// Rewrites the operand that starts at `begin`, and returns its end; `begin` if none does.
    std::size_t operand(std::size_t begin) {
        std::size_t i = begin;
        std::vector<std::size_t> stars;
        for (; tokens_[i].is_any({"*", "&", "-", "+", "!", "~", "++", "--"}) ||
               (tokens_[i].is("(") && is_cast(i));
             i = tokens_.next(i)) {
            if (tokens_[i].is("*")) {
                stars.push_back(i);
            }
        }
        // `&a[i]` reads nothing, and may point past the end.
        const bool address = i > begin && tokens_[i - 1].is("&") && !dereferenced_.contains(begin);
        if (address && tokens_[i].is("(") && tokens_[tokens_[i].partner - 1].is("]") &&
            !tokens_[tokens_.next(i)].is_any({"[", ".", "->"})) {
            addressed_.emplace(tokens_[i].partner - 1, i - 1);
        }
        std::size_t end = primary(i);
        if (end == i) {
            return i;
        }
        end = postfixes({i, end}, address);
        for (auto star = stars.rbegin(); star != stars.rend() && !tokens_[i].is("this"); ++star) {
            reach({*star + 1, end});
        }
        return end;
    }

    std::size_t postfixes(Range range, bool address) {
        mark_shared_name(range);
        for (const bool is_type = tokens_[range.end - 1].names_type();;) {
            const std::size_t i = range.end;
            const Token& token = tokens_[i];
            if (token.is("[") && !(is_type && i == range.begin + 1) && !follows_declarator(i)) {
                walk(i);
                if (address && !tokens_[tokens_.next(i)].is_any({"[", "(", ".", "->"})) {
                    addressed_.emplace(token.partner, range.begin - 1);
                }
                subscript(range);
            } else if (token.is("(")) {
                call(range);
            } else if (token.is_any({".", "->"}) && tokens_[i + 1].is_word() &&
                       !tokens_[i + 1].is("operator")) {
                if (token.is("->") && !tokens_[i - 1].is("this")) {
                    reach(range);
                }
                range.end = after_name(i + 1);
                continue;
            } else if (!token.is_any({"++", "--", "["})) {
                return i;
            }
            range.end = tokens_.next(i);
        }
    }

    /// Whether the `[` at `i` is one of those in `T (*name)[2][3]` or `T (&)[2]`.
    bool follows_declarator(std::size_t i) const {
        while (tokens_[i - 1].is("]")) {
            i = tokens_[i - 1].partner;
        }
        return tokens_[i - 1].is(")") && (tokens_[i - 2].is_any({"*", "&"}) || declares(i - 2));
    }

    void reach(Range pointer) {
        tokens_.wrap(pointer, fmt::format("__kl::reach({},", site(pointer.begin, pointer)), ")");
    }

    void subscript(Range items) {
        const std::size_t open = items.end, close = tokens_[open].partner;
        if (const auto ampersand = addressed_.find(close);
            ampersand != addressed_.end() && items.begin <= ampersand->second + 2) {
            tokens_.replace(ampersand->second, "");
            tokens_.insert_before(items.begin, "__kl::address(");
        } else {
            tokens_.insert_before(
                items.begin,
                fmt::format("__kl::at<{:d}>({},", !tokens_[close + 1].is("["), site(open, items)));
        }
        tokens_.replace(open, ", (");
        tokens_.replace(close, "))");
    }

    /// A reference or a threadgroup variable is an access with no operator to show it.
    void mark_shared_name(Range name) {
        const Token& token = tokens_[name.begin];
        if (checks_.watched() && name.end == name.begin + 1 &&
            token.meaning == Token::Meaning::variable && !tokens_[name.end].is_any({"[", "("}) &&
            (shared_.contains(token.declaration) ||
             tokens_[token.declaration - 1].is_any({"&", "&&"}))) {
            tokens_.wrap(name, fmt::format("(__kl::here({}),", site(name.begin)), ")");
        }
    }

    void call(Range callee) {
        const std::size_t open = callee.end;
        const Token& name = tokens_[open - 1];
        const std::vector<Range> arguments = tokens_.split(tokens_.inside(open));
        const bool own =
            name.is_word() && name.owner == Token::Owner::library && !arguments.empty();
        if (own && name.is("assert")) {
            if (checks_.assertion) {
                walk(open);
                tokens_.replace(open - 1,
                                fmt::format("__kl::require<{}>", site(open, tokens_.inside(open))));
            }
            return;
        }
        const bool atomic =
            own && name.text.starts_with("atomic_") && name.text.ends_with("_explicit");
        if (atomic) {
            dereferenced_.insert(arguments[0].begin);
        }
        walk(open);
        if (atomic) {
            reach(arguments[0]);
        } else if (own && name.is_any({"simdgroup_load", "simdgroup_store"}) &&
                   arguments.size() > 1) {
            tokens_.wrap(arguments[1], fmt::format("__kl::tile_at({},", site(open, arguments[1])),
                         ")");
        } else if (checks_.watched() && name.may_be_librarys() &&
                   (name.is("threadgroup_barrier") || names_simd_function(tokens_, open - 1)) &&
                   (name.text.ends_with("_barrier") || name.text.find("_shuffle") != none ||
                    name.text.ends_with("_broadcast"))) {
            const bool fences =
                std::ranges::any_of(tokens_[tokens_.inside(open)],
                                    [](const Token& token) { return token.is("mem_device"); });
            tokens_.wrap({callee.begin, tokens_.next(open)},
                         fmt::format("(__kl::here({}),{}", site(open),
                                     fences ? "__kl::watch::note_fence()," : ""),
                         ")");
        }
    }

    void assignment(Range place) {
        const Token& last = tokens_[place.end - 1];
        const bool plain_name =
            place.end == place.begin + 1 && !tokens_[last.declaration - 1].is_any({"&", "&&"});
        if (checks_.nan && tokens_[place.end].is_any({"=", "+=", "-=", "*=", "/="}) &&
            !is_constexpr_ && !plain_name && !bit_fields_.contains(last.text) &&
            !follows_declarator(place.end) && !tokens_[place.begin - 1].is(".")) {
            tokens_.wrap(place, fmt::format("__kl::storing({},", site(place.end, place)),
                         ").place");
        }
    }

    Rewrite& rewrite_;
    Tokens& tokens_;
    Sites& sites_;
    const Checks checks_;
    Names bit_fields_;
    std::unordered_set<std::size_t> record_bodies_;
    /// Variables, by the tokens that declare them.
    std::unordered_set<std::size_t> shared_, address_taken_;
    /// The operands whose `&` leads straight to an access.
    std::unordered_set<std::size_t> dereferenced_;
    /// The `]` of each `&a[i]`, and its `&`.
    std::unordered_map<std::size_t, std::size_t> addressed_;
    // Of the function that is being read.
    bool is_constexpr_ = false;
    std::size_t body_end_ = none;
};

} // namespace

void rewrite_accesses(Rewrite& rewrite, Sites& sites) {
    std::vector<const Declaration*> functions;
    rewrite.for_each_declaration([&](const Declaration& function) {
        if (function.kind == Declaration::Kind::function && function.body != none) {
            functions.push_back(&function);
        }
    });
    std::ranges::sort(functions, {}, &Declaration::body);
    Accesses accesses(rewrite, sites);
    std::size_t done_until = 0;
    for (const Declaration* function : functions) {
        // The methods of a local record are done with the function around them.
        if (function->body >= done_until) {
            done_until = function->range.end;
            accesses.function(*function);
        }
    }
}

} // namespace kernlet::compiler::msl
