#include "compiler/read/msl/rewrite.hpp"

namespace kernlet::compiler::msl {
namespace {

using Kind = Declaration::Kind;

/// A function or a specialization, spelt so that those that C++ takes for the same are equal.
class Fingerprint {
  public:
    Fingerprint(const Rewrite& rewrite, const Declaration& declaration, bool constructor)
        : tokens_(rewrite.tokens) {
        std::size_t end = std::min(declaration.body, declaration.range.end);
        // The choice of names for parameters and variables tells nothing apart.
        for (std::size_t i = declaration.range.begin; i < declaration.range.end; ++i) {
            if (tokens_[i].declaration == i && i != declaration.name &&
                (declaration.kind == Kind::function || i < declaration.head)) {
                own_names_.emplace(i, own_names_.size());
            }
        }
        const std::size_t tail = constructor ? tokens_.next(declaration.parameters) : end;
        head = declaration.scope + spell({declaration.range.begin, tail}, true);
        head += declaration.body == none ? ";" : "{";
        if (constructor) {
            end = tail;
            for (; is_address_space(tokens_, end); ++end) {
                spaces += tokens_[end].text;
            }
        }
        rest_ = {end, declaration.range.end};
    }

    std::string body() { return spell(rest_, false); }

    std::string head;
    /// The address spaces that `head` leaves out, and the places in it that are const.
    std::string spaces, constants;

  private:
    std::string spell(Range range, bool in_head) {
        std::string text;
        // `const` may stand anywhere among the words of a type, so it is noted at their end.
        bool constant = false;
        for (std::size_t i = range.begin; i < range.end; ++i) {
            const Token& token = tokens_[i];
            constant |= in_head && token.is_any({"const", "constant"});
            if (is_address_space(tokens_, i)) {
                spaces += in_head ? token.text : "";

            } else if (!token.is("const")) {
                if (constant && token.is_any({"*", "&", "&&", ",", "(", ")", "=", ";"})) {
                    constants += token.is_any({",", ")"}) ? "" : std::to_string(text.size()) + ' ';
                    constant = false;
                }
                const auto own = own_names_.find(token.declaration);
                text += own == own_names_.end() ? token.text : '$' + std::to_string(own->second);
                text += ' ';
            }
        }
        constants += constant ? "end" : "";
        return text;
    }

    const Tokens& tokens_;
    /// A number for each token that declares one.
    std::unordered_map<std::size_t, std::size_t> own_names_;
    Range rest_;
};

void merge(Rewrite& rewrite, const std::vector<const Declaration*>& scope,
           std::size_t record_name) {
    Tokens& tokens = rewrite.tokens;
    struct Kept {
        Fingerprint print;
        std::optional<std::string> body;
        /// Each choice of const is one overload to C++.
        std::unordered_set<std::string> constants;
    };
    std::unordered_map<std::string, Kept> kept;
    for (const Declaration* declaration : scope) {
        const bool function = declaration->kind == Kind::function;
        if (!function && !(declaration->kind == Kind::record && declaration->is_template())) {
            continue;
        }
        const bool constructor = function && declaration->name != none &&
                                 tokens[declaration->name].is(tokens[record_name].text);
        Fingerprint print(rewrite, *declaration, constructor);
        const auto [place, is_first] = kept.try_emplace(print.head, Kept{print});
        Kept& first = place->second;
        const bool repeated = !first.constants.insert(print.constants).second;
        if (is_first || first.print.spaces == print.spaces) {
            continue;
        }
        // Even if const tells them apart, C++ might choose another than Metal would.
        if (!first.body) {
            first.body = first.print.body();
        }
        if (*first.body != print.body()) {
            throw tokens.error(declaration->head,
                               "overloads that differ only in address spaces are supported only if "
                               "their bodies are the same. Rename this one.");
        }
        if (repeated) {
            tokens.erase(declaration->range);
        }
    }
}

} // namespace

void merge_overloads(Rewrite& rewrite) {
    merge(rewrite, rewrite.selection.declarations, none);
    for (const Record& record : rewrite.records) {
        std::vector<const Declaration*> members;
        members.reserve(record.members.size());
        for (const Declaration& member : record.members) {
            members.push_back(&member);
        }
        merge(rewrite, members, record.name);
    }
}

} // namespace kernlet::compiler::msl
