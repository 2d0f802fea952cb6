#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace kernlet::compiler::llvm {

/// The numbered lines at the end of LLVM IR, which hold the source's names, lines and types.
class Metadata {
  public:
    /// Such as `!DIBasicType(name: "int", size: 32)`. What it lacks is empty, or zero.
    struct Node {
        std::string_view text;

        bool is(std::string_view kind) const { return text.starts_with(kind); }
        std::string_view field(std::string_view name) const;
        std::uint64_t number(std::string_view name) const;
        std::string name() const;
    };

    /// `text` must outlive it.
    explicit Metadata(std::string_view text);

    /// By a reference such as `!12`; an empty node for anything else.
    const Node& operator[](std::string_view reference) const;
    const Node& follow(const Node& from, std::string_view field) const {
        return (*this)[from.field(field)];
    }
    /// The entries of a list such as `!{!1, null}`.
    std::vector<const Node*> entries(const Node& list) const;

  private:
    std::vector<Node> nodes_;
};

/// The bytes that the inside of a quoted string stands for.
std::string unescaped(std::string_view text);

} // namespace kernlet::compiler::llvm
