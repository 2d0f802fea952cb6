#pragma once

#include <cstdint>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

/// Boost.Wave behind a small interface, since it takes very long to compile.
namespace kernlet::compiler::wave {

struct Position {
    std::uint32_t file = 0;
    std::uint32_t line = 0;
};

class Failure : public std::runtime_error {
  public:
    Failure(const std::string& message, Position where) : runtime_error(message), where(where) {}
    Position where;
};

/// Supplies numbered files, 0 first, and takes the result.
class Host {
  public:
    virtual ~Host() = default;
    /// The file that an `#include` means, or nothing if it is to be skipped.
    virtual std::optional<std::uint32_t> include(std::string_view name, bool angled,
                                                 Position from) = 0;
    /// A file without comments or continued lines. It ends in a newline.
    virtual const std::string& text(std::uint32_t file) = 0;
    /// The name that the `#define` on that line defines.
    virtual std::string macro_defined_at(Position line) = 0;
    /// White space comes as " ".
    virtual void token(std::string_view text) = 0;
    virtual void end_line(Position origin) = 0;
};

/// Preprocesses file 0. Each of `defines` is "NAME=text" or "NAME(parameters)=text".
void expand(Host& host, const std::vector<std::string>& defines);

} // namespace kernlet::compiler::wave
