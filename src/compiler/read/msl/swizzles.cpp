// `v.zyx` becomes a call of the vector's `__read` or `__write`. The rewriter cannot know that `v`
// is a vector, so a user's struct with a field of such a name gets two methods, `__read_zyx` and
// `__write_zyx`, and so do vectors.

#include "compiler/read/msl/rewrite.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <set>

namespace kernlet::compiler::msl {
namespace {

constexpr std::string_view lane_names = "xyzwrgba";

bool names_lanes(std::string_view name) {
    return !name.empty() && name.size() <= 4 &&
           (name.find_first_not_of("xyzw") == none || name.find_first_not_of("rgba") == none);
}

bool is_swizzle(std::string_view name) { return name.size() > 1 && names_lanes(name); }

std::string lane_numbers(std::string_view name) {
    std::vector<std::size_t> lanes;
    for (const char letter : name) {
        lanes.push_back(lane_names.find(letter));
    }
    return fmt::to_string(fmt::join(lanes, ", "));
}

std::string accessors(std::string_view name, bool bit_field) {
    const std::string type = fmt::format("decltype({})", name);
    if (bit_field) {
        return fmt::format(
            "constexpr {} __read_{}() const {{ return {}; }} __kl::bit_field<{}> __write_{}() {{ "
            "using __Self = decltype(this); return {{this, [](void* __owner, const {}* __value) -> "
            "{} {{ const auto __self = (__Self)__owner; if (__value) __self->{} = *__value; return "
            "__self->{}; }}}}; }} ",
            type, name, name, type, name, type, type, name, name);
    }
    std::string text;
    for (const std::string_view verb : {"__read_", "__write_"}) {
        for (const std::string_view qualifier : {"", "const"}) {
            text += fmt::format("constexpr {} {}& {}{}() {} {{ return {}; }} ", type, qualifier,
                                verb, name, qualifier, name);
        }
    }
    return text;
}

/// The methods for the fields of `record` that are named like a swizzle. Adds those to `fields`.
std::string field_accessors(const Tokens& tokens, const Record& record,
                            std::set<std::string_view>& fields) {
    std::string text;
    for (const Declaration& member : record.members) {
        // The limit on nested brackets bounds the recursion.
        if (const auto inner = record_at(tokens, member.head); inner && inner->anonymous) {
            text += field_accessors(tokens, *inner, fields);
        }
        for (const auto& field : member.declarators) {
            const Token& name = tokens[field.name];
            if (is_swizzle(name.text) && !name.names_type()) {
                fields.insert(name.text);
                text += accessors(name.text, is_bit_field(tokens, field));
            }
        }
    }
    return text;
}

/// Whether the expression that ends before the token `i`, or a part of it, is assigned to.
bool is_written(const Tokens& tokens, std::size_t i) {
    for (;;) {
        const Token& outside = tokens[tokens[i].partner - 1];
        if (tokens[i].is(".") && names_lanes(tokens[i + 1].text)) {
            i += 2;
        } else if (tokens[i].is("[")) {
            i = tokens.next(i);
        } else if (tokens[i].is(")") &&
                   (!outside.is_word() || outside.is_any({"else", "return"})) &&
                   !outside.is_any({"*", ">"})) {
            ++i; // macros put their arguments in parentheses
        } else {
            break;
        }
    }
    return tokens[i].is_any(
               {"=", "+=", "-=", "*=", "/=", "%=", "&=", "|=", "^=", "<<=", ">>=", "++", "--"}) ||
           tokens[operand_start(tokens, i) - 1].is_any({"++", "--"});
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
    std::set<std::string_view> fields;
    for (const Record& record : rewrite.records) {
        const std::string methods = record.anonymous ? "" : field_accessors(tokens, record, fields);
        if (!methods.empty()) {
            tokens.insert_before(tokens[record.body].partner, "public: " + methods);
        }
    }
    rewrite.macros += "#define KERNLET_NAMED_SWIZZLES";
    for (const std::string_view name : fields) {
        rewrite.macros += fmt::format(" KERNLET_NAMED_SWIZZLE({}, {})", name, lane_numbers(name));
    }
    rewrite.macros += '\n';
    std::size_t done_until = 0;
    rewrite.for_each_token([&](std::size_t i) {
        const bool designator = tokens[i - 2].is_any({"{", ","});
        if (i < done_until || !tokens[i - 1].is_any({".", "->"}) || !is_swizzle(tokens[i].text) ||
            designator || tokens[i + 1].is("(") ||
            (tokens[i + 1].is("<") && tokens[i + 1].partner != none)) {
            return;
        }
        const std::string_view verb = is_written(tokens, i + 1) ? "__write" : "__read";
        if (fields.contains(tokens[i].text)) {
            if (!tokens[i + 1].is(")") || !tokens[tokens[i + 1].partner - 1].is("decltype")) {
                tokens.replace(i, fmt::format("{}_{}()", verb, tokens[i].text));
            }
            return;
        }
        // A swizzle of a swizzle is one swizzle, which can be written.
        std::string lanes(tokens[i].text);
        std::size_t end = i + 1;
        while (lanes.size() > 1 && tokens[end].is(".") && names_lanes(tokens[end + 1].text) &&
               !compose(lanes, tokens[end + 1].text).empty()) {
            lanes = compose(lanes, tokens[end + 1].text);
            tokens.replace(end++, "");
            tokens.replace(end++, "");
        }
        done_until = end;
        tokens.replace(i, lanes.size() == 1 ? lanes
                                            : fmt::format("{}(__kl::lane_list<{}>())", verb,
                                                          lane_numbers(lanes)));
    });
}

} // namespace kernlet::compiler::msl
