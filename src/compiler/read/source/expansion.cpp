#include "compiler/read/source/expansion.hpp"

#include "compiler/read/source/defines.hpp"
#include "compiler/read/source/source_text.hpp"
#include "compiler/read/source/wave.hpp"
#include "core/input_limits.hpp"
#include "platform/paths.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <deque>
#include <utility>

namespace kernlet::compiler {
namespace {

namespace fs = std::filesystem;
/// Directives that are meant for the compiler cross Wave as a call of this name, so that they also
/// work inside macros and their arguments.
constexpr std::string_view forwarded = "__kernlet_directive";

void replace_word(std::string& text, std::string_view word, std::string_view replacement) {
    for (std::size_t at = 0; (at = text.find(word, at)) != std::string::npos; at += word.size()) {
        if ((at == 0 || !is_word(text[at - 1])) && !is_word(text[at + word.size()])) {
            text.replace(at, word.size(), replacement);
        }
    }
}

/// Respells GNU's `, ## __VA_ARGS__`, which drops the comma before an empty list.
void respell_optional_comma(std::string& line) {
    for (std::size_t at = 0; (at = line.find("##", at)) != std::string::npos; ++at) {
        std::string_view after = std::string_view(line).substr(at + 2);
        const auto comma = line.find_last_not_of(" \t", at - 1);
        if (comma != std::string::npos && line[comma] == ',' && take_word(after) == "__VA_ARGS__") {
            line.replace(comma, at + 2 - comma, " __VA_OPT__(,) ");
        }
    }
}

/// Whether two tokens that a macro put side by side would be read as one. Wave splits `1.0h`,
/// and names with letters outside ASCII, so nothing may come between their parts.
bool would_merge(std::string_view left, std::string_view right) {
    if (left == "<:") {
        return false; // Wave reads <:: as a digraph and a colon.
    }
    if (is_word(left.front())) {
        return !is_digit(left.front()) && is_word(right.front()) && is_ascii(left.back()) &&
               is_ascii(right.front());
    }
    const char pair[] = {' ', left.back(), right.front(), ' '};
    constexpr std::string_view merging = " ++ -- && || << >> == != <= >= += -= *= /= %= &= |= ^= "
                                         "-> // /* :: ";
    return merging.find(std::string_view(pair, sizeof pair)) != std::string::npos;
}

class Expansion final : public wave::Host {
  public:
    Expansion(Preprocessed& result, const Source& source, Language language,
              const KernelOptions& options)
        : result_(result), source_(source), language_(language), options_(options) {
        prepare(0);
    }

    std::optional<std::uint32_t> include(std::string_view name, bool angled,
                                         wave::Position from) override {
        if (language_ == Language::msl && is_metal_header(name)) {
            return std::nullopt;
        }
        const auto path = find(name, angled, from.file);
        if (!path) {
            throw wave::Failure(
                fmt::format("cannot find '{}'. Name its folder in include_dirs.", name), from);
        }
        const std::uint32_t file = open(*path);
        Prepared& prepared = prepared_[file];
        if (prepared.once && std::exchange(prepared.seen, true)) {
            return std::nullopt;
        }
        included_bytes_ += prepared.text.size();
        if (++inclusions_ > input_limits::inclusions ||
            included_bytes_ > input_limits::source_size) {
            throw wave::Failure(
                fmt::format("the includes come to more than the limit of {} files or {} MiB",
                            input_limits::inclusions, input_limits::source_size >> 20),
                from);
        }
        return file;
    }

    const std::string& text(std::uint32_t file) override { return prepared_[file].text; }

    std::string macro_defined_at(wave::Position line) override {
        return prepared_[line.file].macros[line.line];
    }

    void token(std::string_view text) override {
        if (directive_) {
            return continue_directive(text);
        }
        if (text == forwarded) {
            directive_.emplace();
            return;
        }
        if (!previous_.empty() && would_merge(previous_, text)) {
            result_.text += ' ';
        }
        result_.text += previous_ = text;
    }

    void end_line(wave::Position origin) override {
        previous_.clear();
        result_.text += '\n';
        result_.origins.insert(result_.origins.end(), std::exchange(split_lines_, 0) + 1,
                               {origin.file, origin.line});
        if (directive_) {
            throw wave::Failure("this pragma has unbalanced brackets", origin);
        }
        if (result_.text.size() > input_limits::source_size) {
            throw wave::Failure(
                fmt::format("the preprocessed text is larger than the limit of {} MiB",
                            input_limits::source_size >> 20),
                origin);
        }
    }

  private:
    struct Prepared {
        std::string text;
        /// The name that each `#define` defines, by line.
        std::map<std::uint32_t, std::string> macros;
        bool once = false;
        bool seen = false;
    };

    std::optional<std::string> find(std::string_view name, bool angled, std::uint32_t from) const {
        // Many shaders name their neighbours in angle brackets, so those are looked for last.
        std::vector<fs::path> folders = options_.include_dirs;
        const fs::path includer =
            from == 0 ? source_.path : platform::to_path(result_.files[from].name);
        folders.insert(angled ? folders.end() : folders.begin(), includer.parent_path());
        for (const bool on_disk : {false, true}) {
            for (const fs::path& folder : folders) {
                const fs::path file = folder / platform::to_path(name);
                std::string path = platform::to_text(file.lexically_normal());
                std::error_code ignored;
                const bool found =
                    on_disk ? fs::is_regular_file(file, ignored) : source_.includes.contains(path);
                if (on_disk) {
                    result_.tried.emplace(platform::to_text(file), found);
                }
                if (found) {
                    return path;
                }
            }
        }
        return std::nullopt;
    }

    std::uint32_t open(const std::string& path) {
        const auto [known, fresh] = numbers_.emplace(path, result_.files.size());
        if (fresh) {
            const auto given = source_.includes.find(path);
            const bool on_disk = given == source_.includes.end();
            result_.files.push_back(
                {path,
                 normalized(on_disk ? read_shader_file(platform::to_path(path)) : given->second)});
            prepare(known->second);
        }
        return known->second;
    }

    /// Respells what compilers accept and Wave does not.
    void prepare(std::uint32_t file) {
        Prepared& prepared = prepared_.emplace_back(Prepared{.seen = file == 0});
        const std::string text = without_comments(result_.files[file], language_);
        std::uint32_t number = 1;
        for (std::string_view rest = text; !rest.empty(); ++number) {
            std::string line(take_line(rest));
            if (trimmed(line).starts_with('#')) {
                line = respelt_directive(std::string(trimmed(line)), {file, number});
            }
            replace_word(line, "_Pragma", forwarded);
            replace_word(line, "__cplusplus", cplusplus);
            prepared.text.append(line).push_back('\n');
        }
    }

    std::string respelt_directive(std::string line, wave::Position at) {
        std::string_view rest = std::string_view(line).substr(1);
        const auto name = take_word(rest);
        rest = trimmed(rest);
        if (name == "pragma" && rest == "once") {
            prepared_[at.file].once = true;
            return "";
        }
        if (name == "line" || (name == "extension" && rest.starts_with("GL_GOOGLE_"))) {
            return "";
        }
        if (name == "extension" && language_ == Language::glsl) {
            // In quotes, since an extension's name is also a macro.
            return fmt::format("{}(\"#extension {}\")", forwarded, rest);
        }
        if (name == "pragma" || name == "version" || name == "extension") {
            const bool wanted = language_ != Language::wgsl && !rest.starts_with("mark");
            return wanted ? fmt::format("{}({} {})", forwarded, name, rest) : "";
        }
        if (name == "else" || name == "endif") {
            return fmt::format("#{}", name);
        }
        if (name == "include" || (name == "import" && language_ == Language::msl)) {
            return fmt::format("#include {}", rest.substr(0, rest.find_last_not_of("; \t") + 1));
        }
        if (name == "define") {
            prepared_[at.file].macros[at.line] = take_word(rest);
            respell_optional_comma(line);
        } else if (name == "if" || name == "elif") {
            if (line.size() > input_limits::condition_size) {
                throw wave::Failure(
                    fmt::format("this condition is longer than the limit of {} characters",
                                input_limits::condition_size),
                    at);
            }
            answer_has_include(line, at.file);
        } else if (!name.empty() && name != "ifdef" && name != "ifndef" && name != "undef" &&
                   name != "error" && name != "warning") {
            return "#error this is not a directive of the C preprocessor";
        }
        return line;
    }

    void answer_has_include(std::string& line, std::uint32_t file) const {
        constexpr std::string_view call = "__has_include";
        for (std::size_t at = 0; (at = line.find(call, at)) != std::string::npos; ++at) {
            const auto open = line.find_first_not_of(" \t", at + call.size());
            const auto close = line.find(')', at);
            if (open == std::string::npos || line[open] != '(' || close == std::string::npos) {
                continue;
            }
            const auto quoted = trimmed(std::string_view(line).substr(open + 1, close - open - 1));
            const auto name = quoted.size() > 2 ? quoted.substr(1, quoted.size() - 2) : quoted;
            const bool found = (language_ == Language::msl && is_metal_header(name)) ||
                               find(name, quoted.starts_with('<'), file);
            line.replace(at, close + 1 - at, found ? "1" : "0");
        }
    }

    void continue_directive(std::string_view token) {
        std::string& text = *directive_;
        text += token;
        brackets_ += int{token == "("} - int{token == ")"};
        if (token != ")" || brackets_ > 0) {
            return;
        }
        const auto call = trimmed(text);
        std::string line(trimmed(call.substr(1, call.size() - 2)));
        if (line.starts_with('"')) {
            std::erase(line, '\\');
            line = line.substr(1, line.size() - 2);
            line = line.starts_with('#') ? line.substr(1) : "pragma " + line;
        }
        result_.text += fmt::format("\n#{}\n", line);
        split_lines_ += 2;
        directive_.reset();
        brackets_ = 0;
    }

    Preprocessed& result_;
    const Source& source_;
    Language language_;
    const KernelOptions& options_;
    std::deque<Prepared> prepared_;
    std::map<std::string, std::uint32_t> numbers_;
    std::size_t inclusions_ = 0;
    std::size_t included_bytes_ = 0;

    std::string previous_;
    /// The forwarded directive that is being read, and its open brackets.
    std::optional<std::string> directive_;
    int brackets_ = 0;
    /// Newlines that forwarded directives put into the current line.
    std::size_t split_lines_ = 0;
};

} // namespace

bool is_metal_header(std::string_view name) {
    return (name.starts_with("metal_") && name.find('.') == std::string::npos) ||
           name.starts_with("simd/") || name.starts_with("MetalPerformancePrimitives/") ||
           name == "TargetConditionals.h" || name == "stdint.h" || name == "stddef.h";
}

void expand_directives(Preprocessed& result, const Source& source, Language language,
                       const KernelOptions& options) {
    try {
        Expansion expansion(result, source, language, options);
        wave::expand(expansion, all_defines(language, result.files[0].text, options));
    } catch (const wave::Failure& failure) {
        const bool known = failure.where.file < result.files.size();
        constexpr std::string_view preamble =
            "encountered #error directive or #pragma wave stop():";
        std::string_view message = failure.what();
        message.remove_prefix(message.starts_with(preamble) ? preamble.size() : 0);
        throw error_in(result.files[known ? failure.where.file : 0], failure.where.line,
                       trimmed(message));
    }
}

} // namespace kernlet::compiler
