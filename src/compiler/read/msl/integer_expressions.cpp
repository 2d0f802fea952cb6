#include "compiler/read/msl/constants.hpp"

#include "compiler/read/source/source_text.hpp"

#include <fmt/format.h>

#include <cmath>
#include <cstdlib>

namespace kernlet::compiler::msl {
namespace {

using Value = std::optional<std::int64_t>;

/// Of brackets, operators and definitions in terms of other definitions, all together.
constexpr int deepest = 256;

int precedence(std::string_view op) {
    static const std::map<std::string_view, int> levels = {
        {"||", 1}, {"&&", 2}, {"|", 3}, {"^", 4},  {"&", 5},  {"==", 6},
        {"!=", 6}, {"<", 7},  {">", 7}, {"<=", 7}, {">=", 7}, {"<<", 8},
        {">>", 8}, {"+", 9},  {"-", 9}, {"*", 10}, {"/", 10}, {"%", 10}};
    const auto found = levels.find(op);
    return found == levels.end() ? 0 : found->second;
}

Value combine(std::string_view op, std::int64_t a, std::int64_t b) {
    // Unsigned, where overflow is defined.
    const auto p = static_cast<std::uint64_t>(a);
    const auto q = static_cast<std::uint64_t>(b);
    if (op == "/" || op == "%") {
        return b <= 0 ? Value() : op == "/" ? a / b : a % b;
    }
    const std::pair<std::string_view, std::uint64_t> results[] = {
        {"||", a || b}, {"&&", a && b}, {"|", p | q},   {"^", p ^ q},
        {"&", p & q},   {"==", a == b}, {"!=", a != b}, {"<", a < b},
        {">", a > b},   {"<=", a <= b}, {">=", a >= b}, {"<<", p << q % 64},
        {"+", p + q},   {"-", p - q},   {"*", p * q},   {">>", a >> q % 64}};
    return std::ranges::find(results, op, [](const auto& row) { return row.first; })->second;
}

bool is_integer_type(const Token& token) {
    return token.is_any({"bool", "int", "uint", "unsigned", "short", "ushort", "long", "ulong",
                         "int32_t", "uint32_t", "size_t"});
}

} // namespace

/// Precedence climbing. Whatever it does not understand makes the whole value unknown.
class Constants::Parser {
  public:
    Parser(Constants& constants, std::span<const Token> tokens, int depth)
        : constants_(constants), rest_(tokens), depth_(depth) {}

    std::vector<std::int64_t> list() {
        std::vector<std::int64_t> values;
        do {
            const Value value = expression(0);
            if (!value) {
                return {};
            }
            values.push_back(*value);
        } while (accept(","));
        return rest_.empty() ? values : std::vector<std::int64_t>();
    }

  private:
    Token peek(std::size_t ahead = 0) const {
        return ahead < rest_.size() ? rest_[ahead] : Token();
    }
    Token take() {
        const Token token = peek();
        rest_ = rest_.subspan(rest_.empty() ? 0 : 1);
        return token;
    }
    bool accept(std::string_view text) { return peek().is(text) && take().is(text); }

    Value expression(int weakest) {
        Value left = ++depth_ > deepest ? Value() : operand();
        while (left) {
            const std::string_view op = peek().is(">") && peek(1).is(">") ? ">>" : peek().text;
            if (precedence(op) <= weakest) {
                break;
            }
            rest_ = rest_.subspan(op == ">>" ? 2 : 1);
            const Value right = expression(precedence(op));
            left = right ? combine(op, *left, *right) : Value();
        }
        if (left && weakest == 0 && accept("?")) {
            const Value if_true = expression(0);
            const Value if_false = if_true && accept(":") ? expression(0) : Value();
            left = if_false && *left ? if_true : if_false;
        }
        --depth_;
        return left;
    }

    /// An operand with its prefixes, converted to `type` if that is bool.
    Value cast(const Token& type) {
        const Value value = expression(precedence("*"));
        return value && type.is("bool") ? *value != 0 : value;
    }

    Value operand() {
        const Token token = take();
        if (token.kind == Token::Kind::number) {
            const std::string digits(token.text);
            char* suffix = nullptr;
            const std::uint64_t value = std::strtoull(digits.c_str(), &suffix, 0);
            return std::string_view(suffix).find_first_not_of("uUlL") == none ? Value(value)
                                                                              : Value();
        }
        if (token.is_any({"+", "-", "!", "~"})) {
            const Value value = cast(token);
            return !value          ? value
                   : token.is("!") ? *value == 0
                   : token.is("~") ? ~*value
                                   : combine(token.text, 0, *value);
        }
        if (token.is_any({"(", "static_cast"})) {
            const bool named = token.is("static_cast") && accept("<");
            if (is_integer_type(peek()) && peek(1).is(named ? ">" : ")")) {
                const Token type = take();
                take();
                return cast(type);
            }
            const Value value = named ? Value() : expression(0);
            return accept(")") ? value : Value();
        }
        return is_integer_type(token) ? cast(token) : token.is_word() ? name(token) : Value();
    }

    Value name(Token token) {
        if (token.is_any({"true", "false"})) {
            return token.is("true");
        }
        if (token.is("is_function_constant_defined") && accept("(")) {
            const auto found = constants_.function_constants_.find(take().text);
            const bool known = found != constants_.function_constants_.end() && accept(")");
            return known ? Value(found->second.value != nullptr) : Value();
        }
        std::string qualified;
        while (accept("::")) {
            qualified = fmt::format("{}::{}", token.text, peek().text);
            token = take();
        }
        const bool scoped = constants_.definitions_.contains(qualified);
        return constants_.value_of(scoped ? qualified : std::string(token.text), depth_);
    }

    Constants& constants_;
    std::span<const Token> rest_;
    int depth_;
};

void Constants::define(const std::string& name, Definition definition) {
    const auto [place, inserted] = definitions_.emplace(name, definition);
    place->second.ambiguous = !inserted;
}

void Constants::define_enumerators(const Declaration& enumeration) {
    const Tokens& tokens = module_.tokens;
    Definition definition{.offset = -1};
    for (const Range item : tokens.split(tokens.inside(enumeration.body))) {
        ++definition.offset;
        if (tokens[item.begin + 1].is("=")) {
            definition = {{item.begin + 2, item.end}};
        }
        const std::string_view name = tokens[item.begin].text;
        define(std::string(name), definition);
        define(fmt::format("{}::{}", tokens[enumeration.name].text.substr(0, 256), name),
               definition);
    }
}

Value Constants::value_of(const std::string& name, int depth) {
    if (const auto found = function_constants_.find(name); found != function_constants_.end()) {
        require_value(found->second);
        const auto whole = []<class T>(const T& held) {
            if constexpr (std::is_same_v<T, double>) {
                return std::abs(held) < 0x1p62 && held == std::trunc(held) ? Value(held) : Value();
            } else if constexpr (std::is_integral_v<T>) {
                return Value(held);
            } else {
                return Value();
            }
        };
        return found->second.value ? std::visit(whole, *found->second.value) : 0;
    }
    const auto found = definitions_.find(name);
    if (found == definitions_.end() || found->second.ambiguous) {
        return std::nullopt;
    }
    Definition& definition = found->second;
    if (!definition.value) {
        const auto values = Parser(*this, module_.tokens[definition.expression], depth).list();
        definition.value = definition.expression.empty() ? definition.offset
                           : values.size() == 1 ? combine("+", values[0], definition.offset)
                                                : Value();
    }
    return definition.value;
}

std::vector<std::int64_t> Constants::try_evaluate(const Attribute& attribute) {
    return Parser(*this, attribute.argument, 0).list();
}

std::int64_t Constants::evaluate(const Attribute& attribute) {
    const std::vector<std::int64_t> values = try_evaluate(attribute);
    if (values.size() != 1) {
        throw module_.tokens.error(
            attribute, fmt::format("cannot work out the argument of [[{}]]. It may use integers, "
                                   "operators, enumerators and program-scope constants.",
                                   attribute.name));
    }
    return values[0];
}

} // namespace kernlet::compiler::msl
