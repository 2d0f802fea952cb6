// `v.zyx` becomes a call of the vector's `__read` or `__write`. The rewriter cannot know that `v`
// is a vector, so a user's struct with a field of such a name gets the same two methods.

#include "compiler/msl/rewrite.hpp"

#include "core/text.hpp"

namespace kernlet::shader::msl {
namespace {

constexpr std::string_view lane_names = "xyzwrgba";

bool names_lanes(std::string_view name) {
    return !name.empty() && name.size() <= 4 &&
           (name.find_first_not_of("xyzw") == none || name.find_first_not_of("rgba") == none);
}

bool is_swizzle(std::string_view name) { return name.size() > 1 && names_lanes(name); }

std::string lane_list(std::string_view name) {
    std::vector<std::size_t> lanes;
    for (const char letter : name) {
        lanes.push_back(lane_names.find(letter));
    }
    return concat("__kl::lane_list<", join(lanes), ">");
}

/// Adds the methods for each field that is named like a swizzle, and returns those names.
Names add_field_accessors(Rewrite& rewrite) {
    Tokens& tokens = rewrite.tokens;
    Names fields;
    // The records around the current one that can have methods, by their closing braces.
    std::vector<std::size_t> owners;
    for (const Record& record : rewrite.records) {
        while (!owners.empty() && owners.back() < record.body) {
            owners.pop_back();
        }
        if (!record.anonymous) {
            owners.push_back(tokens[record.body].partner);
        }
        for (const Declaration& member : record.members) {
            for (const auto& declarator : member.declarators) {
                const std::string_view name = tokens[declarator.name].text;
                if (!is_swizzle(name) || member.kind == Declaration::Kind::alias ||
                    owners.empty()) {
                    continue;
                }
                fields.insert(name);
                const auto method = [&](std::string_view verb, std::string_view qualifier) {
                    return concat("constexpr decltype(", name, ") ", qualifier, "& ", verb, "(",
                                  lane_list(name), ") ", qualifier, " { return ", name, "; } ");
                };
                tokens.insert_before(owners.back(), "public: " + method("__read", "") +
                                                        method("__read", "const") +
                                                        method("__write", ""));
            }
        }
    }
    return fields;
}

/// Whether the expression that ends before the token `i` is assigned to.
bool is_written(const Tokens& tokens, std::size_t i) {
    // Macros put their arguments in parentheses.
    while (tokens[i].is(")") && !tokens[tokens[i].partner - 1].is_word() &&
           !tokens[tokens[i].partner - 1].is_any({"*", ">"})) {
        ++i;
    }
    return tokens[i].is_any({"=", "+=", "-=", "*=", "/=", "%=", "&=", "|=", "^=", "<<=", ">>="});
}

/// The lanes that `outer` picks from those of `inner`, or nothing if it names one that is not
/// there.
std::string compose(std::string_view inner, std::string_view outer) {
    std::string lanes;
    for (const char letter : outer) {
        const std::size_t lane = lane_names.find(letter) % 4;
        if (lane >= inner.size()) {
            return {};
        }
        lanes += inner[lane];
    }
    return lanes;
}

} // namespace

void rewrite_swizzles(Rewrite& rewrite) {
    Tokens& tokens = rewrite.tokens;
    const Names fields = add_field_accessors(rewrite);
    std::size_t done_until = 0;
    rewrite.for_each_token([&](std::size_t i) {
        const bool designator = tokens[i - 2].is_any({"{", ","});
        if (i < done_until || !tokens[i - 1].is_any({".", "->"}) || !is_swizzle(tokens[i].text) ||
            designator || tokens[i + 1].is("(")) {
            return;
        }
        // A swizzle of a swizzle is one swizzle, which can be written.
        std::string lanes(tokens[i].text);
        std::size_t end = i + 1;
        while (!fields.contains(tokens[i].text) && lanes.size() > 1 && tokens[end].is(".") &&
               names_lanes(tokens[end + 1].text) && !compose(lanes, tokens[end + 1].text).empty()) {
            lanes = compose(lanes, tokens[end + 1].text);
            tokens.replace(end++, "");
            tokens.replace(end++, "");
        }
        done_until = end;
        tokens.replace(i, lanes.size() == 1
                              ? lanes
                              : concat(is_written(tokens, end) ? "__write(" : "__read(",
                                       lane_list(lanes), "())"));
    });
}

} // namespace kernlet::shader::msl
