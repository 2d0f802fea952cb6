#pragma once

#include <kernlet/export.hpp>
#include <kernlet/shape.hpp>

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <initializer_list>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

namespace kernlet {

enum class Language : std::uint8_t { wgsl, msl, spirv, glsl, slang, hlsl };

/// "wgsl", "msl", "spirv", "glsl", "slang" or "hlsl", and the way back.
KERNLET_API std::string_view name_of(Language language);
KERNLET_API Language language_named(std::string_view name);

/// A shader: text, a file, or SPIR-V as bytes or words.
struct KERNLET_API Source {
    Source(std::string text) : code(std::move(text)) {}
    Source(std::string_view text) : code(text) {}
    Source(const char* text) : code(text) {}
    /// Reads the file now.
    Source(const std::filesystem::path& file);
    Source(std::span<const std::byte> spirv);
    Source(std::span<const std::uint32_t> spirv) : Source(std::as_bytes(spirv)) {}
    Source(const std::vector<std::uint32_t>& spirv) : Source(std::span(spirv)) {}

    /// The text, or SPIR-V's bytes.
    std::string code;
    /// Whether `code` came as bytes or words, and so must be SPIR-V.
    bool binary = false;
    /// Names the shader in errors and anchors its includes. Empty for text.
    std::filesystem::path path;
    /// Included files by path. `#include` looks here before it looks on disk.
    std::map<std::string, std::string> includes;
};

/// The value of an override, a specialization constant or a function constant.
/// A list fills one of MSL's vector constants.
using Constant = std::variant<bool, std::int64_t, std::uint64_t, double, std::vector<double>>;

/// The checks that a kernel makes as it runs: `true`, or a list such as `{"bounds", "nan"}`. The
/// others are "assert", "race", "uninitialized", "barrier", "lane" and "undefined".
struct Debug {
    Debug(bool every_check = false) : all(every_check) {}
    Debug(std::initializer_list<std::string_view> names) : checks(names.begin(), names.end()) {}
    /// A lone name would otherwise convert to `true`.
    Debug(const char* name) : checks{name} {}

    /// Each check that the device can make, except "nan".
    bool all = false;
    /// One that the device cannot make is a CompileError.
    std::vector<std::string> checks;
    /// Leaves "bounds" out of `all`, and so out of KERNLET_DEBUG, for a kernel outside MSL that
    /// counts on a stray read to give zero and a stray write to be dropped.
    bool allow_out_of_bounds = false;
};

struct KernelOptions {
    /// May be empty when the source has one entry point.
    std::string entry{};
    /// Left out, it follows from the file's suffix or the text.
    std::optional<Language> language{};
    /// By name, or by id written in decimal.
    std::map<std::string, Constant> constants{};
    std::map<std::string, std::string> defines{};
    std::vector<std::filesystem::path> include_dirs{};
    /// Makes an MSL kernel test each index into a buffer argument.
    bool checked = false;
    /// Names the kernel in errors and profiles.
    std::string label{};
    /// Outside MSL, `threads` rounds up to whole groups. With `true`, the surplus threads write no
    /// buffer or texture. Left out, it is `true` unless the kernel knows of groups: by a built-in
    /// value other than its global id, a barrier, group memory or a subgroup operation.
    std::optional<bool> exact{};
    Debug debug{};
    /// The threads that a subgroup must have; 0 for the device's usual count.
    std::uint32_t subgroup_size = 0;
};

/// The language that `options` names, else that of the file's suffix, else that of the text.
/// Throws CompileError for what is no shader at all, such as a file's name passed as text.
KERNLET_API Language language_of(const Source& source, const KernelOptions& options);

/// The names of the compute entry points in `source`. Opens no device.
KERNLET_API std::vector<std::string> entries(const Source& source,
                                             const KernelOptions& options = {});

/// One entry point as a file's bytes. `format` is "spv" for SPIR-V that runs on every device, "ptx"
/// for a GPU of `arch` (such as "sm_90"; by default any), or "ll" for LLVM IR. MSL takes a
/// `group_size`, by default 256 threads in a row. Opens no device.
KERNLET_API std::string compile(const Source& source, std::string_view format,
                                const KernelOptions& options = {}, std::string_view arch = {},
                                const std::optional<Extent>& group_size = {});

} // namespace kernlet
