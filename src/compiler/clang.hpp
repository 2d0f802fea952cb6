#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace kernlet::compiler {

/// A clang on this machine. Zig's program holds one.
class Clang {
  public:
    using Words = std::vector<std::string>;

    /// The package that kernlet depends on, as pip spells it.
    static constexpr std::string_view pinned = KERNLET_PINNED_CLANG;

    /// KERNLET_CLANG, else the pinned one, else `clang` on the path. With none, throws a
    /// DeviceError that says what to install. `user` is what needs it. Starts no process.
    static Clang find(std::string user);

    /// Writes an input, and gives its path.
    std::string save(std::string_view text, const std::filesystem::path& file) const;

    /// Reads text that clang has written, whose lines end otherwise on Windows.
    static std::string read_text(const std::filesystem::path& file);

    /// Makes `output`, and works in its folder. Returns the log if the input is refused, and throws
    /// a DeviceError of one line, which names `entry`, if the fault is the tool's.
    std::optional<std::string> compile(const Words& arguments, const std::filesystem::path& output,
                                       std::string_view entry) const;

  private:
    enum class Origin { variable, package, path };

    Clang(const std::filesystem::path& program, Origin origin, std::string user);

    Words driver() const;
    void check_version(const std::filesystem::path& folder) const;

    std::string program_;
    Origin origin_;
    bool is_zig_;
    std::string user_;
};

} // namespace kernlet::compiler
