#include "compiler/read/msl/constants.hpp"

#include "compiler/exact_number.hpp"
#include "compiler/read/source/source_text.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <cmath>
#include <limits>

namespace kernlet::compiler::msl {
namespace {

std::vector<ExactNumber> numbers_of(const Constant& value) {
    return std::visit(
        []<class T>(const T& held) {
            if constexpr (std::is_arithmetic_v<T>) {
                return std::vector{ExactNumber(held)};
            } else {
                return std::vector<ExactNumber>(held.begin(), held.end());
            }
        },
        value);
}

struct ConstantType {
    enum class Kind : std::uint8_t { unknown, floating, integer };

    Kind kind = Kind::unknown;
    std::size_t lanes = 1;
    ExactNumber lowest{0}, highest{0};

    bool holds(const ExactNumber& number) const {
        if (kind == Kind::integer) {
            return number.is_whole_between(*lowest.whole, *highest.whole);
        }
        return kind == Kind::unknown || std::abs(number.wide) <= highest.wide ||
               !std::isfinite(number.wide);
    }
};

template <class T> ConstantType range_of() {
    using Kind = ConstantType::Kind;
    return {std::is_integral_v<T> ? Kind::integer : Kind::floating, 1,
            ExactNumber(std::numeric_limits<T>::lowest()),
            ExactNumber(std::numeric_limits<T>::max())};
}

/// The type that the words before `name` spell. An enumeration or an alias is unknown.
ConstantType type_before(const Tokens& tokens, std::size_t name) {
    static const std::map<std::string, ConstantType> scalars = {
        {"bool", range_of<bool>()},
        {"float", range_of<float>()},
        {"bfloat", range_of<float>()},
        {"half", {ConstantType::Kind::floating, 1, ExactNumber(-65504), ExactNumber(65504)}},
        {"char", range_of<std::int8_t>()},
        {"int8_t", range_of<std::int8_t>()},
        {"uchar", range_of<std::uint8_t>()},
        {"uint8_t", range_of<std::uint8_t>()},
        {"short", range_of<std::int16_t>()},
        {"int16_t", range_of<std::int16_t>()},
        {"ushort", range_of<std::uint16_t>()},
        {"uint16_t", range_of<std::uint16_t>()},
        {"int", range_of<std::int32_t>()},
        {"int32_t", range_of<std::int32_t>()},
        {"uint", range_of<std::uint32_t>()},
        {"uint32_t", range_of<std::uint32_t>()},
        {"long", range_of<std::int64_t>()},
        {"int64_t", range_of<std::int64_t>()},
        {"ulong", range_of<std::uint64_t>()},
        {"uint64_t", range_of<std::uint64_t>()},
        {"size_t", range_of<std::uint64_t>()}};
    const std::size_t last = name - (tokens[name - 1].is_any({"const", "constant"}) ? 2 : 1);
    std::string word(tokens[last].is("unsigned") ? "uint" : tokens[last].text);
    word.insert(0, tokens[last - 1].is("unsigned") ? "u" : "");
    std::size_t lanes = 1;
    if (!word.empty() && is_digit(word.back())) {
        lanes = word.back() - '0';
        word.pop_back();
    }
    const auto found = scalars.find(word);
    ConstantType type = found == scalars.end() ? ConstantType() : found->second;
    type.lanes = lanes;
    return type;
}

std::string literal(const ExactNumber& number, const ConstantType& type) {
    if (!std::isfinite(number.wide)) {
        return std::isnan(number.wide) ? "NAN" : number.wide < 0 ? "-INFINITY" : "INFINITY";
    }
    if (type.kind == ConstantType::Kind::floating || !number.whole) {
        return fmt::format("{:a}f", double(number.single));
    }
    return *number.whole < 0 ? fmt::format("long(0 - {}ul)", -*number.whole)
                             : fmt::format("{}ul", *number.whole);
}

bool asks_if_defined(const Tokens& tokens, std::size_t i) {
    return tokens[i].is("is_function_constant_defined") && tokens[i + 1].partner == i + 3;
}

} // namespace

Constants::Constants(Module& module, const std::map<std::string, Constant>& given)
    : module_(module) {
    const Tokens& tokens = module.tokens;
    std::vector<std::pair<std::size_t, const Attribute*>> declared;
    for (const Declaration& declaration : module.declarations) {
        if (declaration.kind == Declaration::Kind::enumeration) {
            define_enumerators(declaration);
        } else if (declaration.kind == Declaration::Kind::variable) {
            for (const auto& [name, range] : declaration.declarators) {
                const std::size_t equals = tokens.find(range, {"="});
                const Attribute* attribute = tokens.attribute(range, "function_constant");
                if (attribute && name != none) {
                    declared.emplace_back(name, attribute);
                } else if (equals != none) {
                    define(std::string(tokens[name].text), {{equals + 1, range.end}});
                }
            }
        }
    }
    for (const auto& [name, attribute] : declared) {
        const std::int64_t id = evaluate(*attribute);
        function_constants_[std::string(tokens[name].text)] = {name, id};
    }
    for (std::size_t i = 0; i < tokens.size(); ++i) {
        if (asks_if_defined(tokens, i)) {
            optional_.insert(tokens[i + 2].text);
        }
    }
    for (const Attribute& attribute : tokens.attributes({0, tokens.size()})) {
        for (std::size_t i = 2; i < attribute.argument.size(); ++i) {
            if (attribute.argument[i - 2].is("is_function_constant_defined")) {
                optional_.insert(attribute.argument[i].text);
            }
        }
    }
    for (const auto& [key, value] : given) {
        assign(key, value);
    }
}

void Constants::assign(const std::string& key, const Constant& value) {
    const Tokens& tokens = module_.tokens;
    std::vector<std::string> known;
    bool found = false;
    for (auto& [name, constant] : function_constants_) {
        known.push_back(fmt::format("{} (id {})", name, constant.id));
        if (name != key && std::to_string(constant.id) != key) {
            continue;
        }
        found = true;
        if (constant.value) {
            throw tokens.error(
                constant.name,
                fmt::format("the function constant '{}' is given twice, by name and by id", name));
        }
        constant.value = &value;
        const ConstantType type = type_before(tokens, constant.name);
        const std::vector<ExactNumber> numbers = numbers_of(value);
        const auto fits = [&](const ExactNumber& number) { return type.holds(number); };
        if (numbers.size() != type.lanes || !std::ranges::all_of(numbers, fits)) {
            std::vector<double> shown(numbers.size());
            std::ranges::transform(numbers, shown.begin(), &ExactNumber::wide);
            throw tokens.error(
                constant.name,
                fmt::format("the function constant '{}' is of type {}, which cannot hold {}", name,
                            tokens[constant.name - 1].text,
                            numbers.size() == 1 ? fmt::format("{:g}", shown[0])
                                                : fmt::format("({:g})", fmt::join(shown, ", "))));
        }
    }
    if (!found) {
        throw tokens.source().error(
            0, fmt::format("there is no function constant '{}'. {}", key,
                           known.empty() ? "The source has none."
                                         : "There are: " + fmt::to_string(fmt::join(known, ", "))));
    }
}

void Constants::require_value(const FunctionConstant& constant) const {
    const std::string_view name = module_.tokens[constant.name].text;
    if (!constant.value && !optional_.contains(name)) {
        throw module_.tokens.error(
            constant.name,
            fmt::format("the function constant '{}' has no value. Give it one in `constants`.",
                        name));
    }
}

void Constants::apply(const Selection& selection) {
    Tokens& tokens = module_.tokens;
    for (const auto& [name, constant] : function_constants_) {
        if (!selection.used.contains(name)) {
            continue;
        }
        require_value(constant);
        std::vector<std::string> literals;
        for (const ExactNumber& number : numbers_of(constant.value ? *constant.value : false)) {
            literals.push_back(literal(number, type_before(tokens, constant.name)));
        }
        tokens.insert_after(constant.name,
                            fmt::format("= decltype({})({})", name, fmt::join(literals, ", ")));
    }
    for (const Declaration* declaration : selection.declarations) {
        for (std::size_t i = declaration->range.begin; i < declaration->range.end; ++i) {
            if (!asks_if_defined(tokens, i)) {
                continue;
            }
            const auto found = function_constants_.find(tokens[i + 2].text);
            if (found == function_constants_.end()) {
                throw tokens.error(i,
                                   fmt::format("'{}' is no function constant", tokens[i + 2].text));
            }
            tokens.replace(i, "bool");
            tokens.replace(i + 2, found->second.value ? "true" : "false");
        }
    }
}

} // namespace kernlet::compiler::msl
