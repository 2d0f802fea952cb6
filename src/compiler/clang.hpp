#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace kernlet::compiler {

/// A clang on this machine, with a linker. Zig's program holds both.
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

    /// These make `output`, and work in its folder. They return the log if the input is refused,
    /// and throw a DeviceError of one line, which names `entry`, if the fault is the tool's.
    std::optional<std::string> compile(const Words& arguments, const std::filesystem::path& output,
                                       std::string_view entry) const;
    std::optional<std::string> link(const Words& arguments, const std::filesystem::path& output,
                                    std::string_view entry) const;

  private:
    enum class Origin { variable, package, path };

    Clang(std::filesystem::path program, Origin origin, std::string user);

    Words driver() const;
    std::optional<std::string> run(Words command, const std::filesystem::path& output,
                                   std::string_view entry) const;
    void check_version(const std::filesystem::path& folder) const;

    std::filesystem::path program_;
    Origin origin_;
    bool is_zig_;
    std::string user_;
};

} // namespace kernlet::compiler
