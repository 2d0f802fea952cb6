#include "compiler/read/llvm/metadata.hpp"

#include <charconv>

#include "compiler/read/source/source_text.hpp"

namespace kernlet::compiler::llvm {
namespace {

std::uint64_t number_in(std::string_view digits, int base = 10) {
    std::uint64_t number = 0;
    std::from_chars(digits.data(), digits.data() + digits.size(), number, base);
    return number;
}

bool is_reference(std::string_view text) {
    return text.size() > 1 && text[0] == '!' && is_digit(text[1]);
}

/// Takes what stands before the next comma or closing bracket that is in no string.
std::string_view take_item(std::string_view& rest) {
    std::size_t end = 0;
    for (bool quoted = false; end < rest.size(); ++end) {
        quoted ^= rest[end] == '"';
        if (!quoted && (rest[end] == ',' || rest[end] == ')' || rest[end] == '}')) {
            break;
        }
    }
    const std::string_view item = trimmed(rest.substr(0, end));
    rest.remove_prefix(std::min(end + 1, rest.size()));
    return item;
}

} // namespace

std::string_view Metadata::Node::field(std::string_view name) const {
    for (std::string_view rest = text.substr(text.find('(') + 1); !rest.empty();) {
        const std::string_view item = take_item(rest);
        if (item.starts_with(name) && item.substr(name.size()).starts_with(": ")) {
            return item.substr(name.size() + 2);
        }
    }
    return {};
}

std::uint64_t Metadata::Node::number(std::string_view name) const {
    // A value may have its type before it.
    const std::string_view value = field(name);
    return value.ends_with("true") ? 1 : number_in(value.substr(value.rfind(' ') + 1));
}

std::string Metadata::Node::name() const {
    const std::string_view quoted = field("name");
    return quoted.empty() ? "" : unescaped(quoted.substr(1, quoted.size() - 2));
}

Metadata::Metadata(std::string_view text) : nodes_(1) {
    text.remove_prefix(std::min(text.find("\n!0 = "), text.size()));
    while (!text.empty()) {
        std::string_view line = take_line(text);
        if (is_reference(line)) {
            nodes_.resize(std::max<std::size_t>(nodes_.size(), number_in(line.substr(1)) + 2));
            nodes_[number_in(line.substr(1)) + 1].text = line.substr(line.find('!', 1));
        }
    }
}

const Metadata::Node& Metadata::operator[](std::string_view reference) const {
    return nodes_.at(is_reference(reference) ? number_in(reference.substr(1)) + 1 : 0);
}

std::vector<const Metadata::Node*> Metadata::entries(const Node& list) const {
    std::vector<const Node*> found;
    for (std::string_view rest = list.is("!{") ? list.text.substr(2) : ""; rest.size() > 1;) {
        found.push_back(&(*this)[take_item(rest)]);
    }
    return found;
}

std::string unescaped(std::string_view text) {
    std::string bytes;
    for (std::size_t i = 0; i < text.size(); ++i) {
        if (text[i] != '\\' || text[++i] == '\\') {
            bytes += text[i];
        } else {
            bytes += char(number_in(text.substr(i++, 2), 16));
        }
    }
    return bytes;
}

} // namespace kernlet::compiler::llvm
