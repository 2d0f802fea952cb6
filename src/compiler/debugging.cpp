#include "compiler/debugging.hpp"

#include "compiler/read/source/source_text.hpp"
#include "platform/paths.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <charconv>

namespace kernlet::compiler {
namespace {

/// The name by which a debugger finds a shader file, whatever its working folder.
std::string path_for_debugger(const std::string& file) {
    std::error_code missing;
    const std::filesystem::path path = std::filesystem::canonical(platform::to_path(file), missing);
    return missing ? file : platform::to_text(path);
}

Sites::Place place_in(const Preprocessed& source, std::uint32_t line) {
    if (line == 0 || line > source.origins.size()) {
        return {};
    }
    const Preprocessed::Origin origin = source.origins[line - 1];
    const Preprocessed::File& file = source.files[origin.file];
    const std::string message = error_in(file, origin.line, "").what();
    return {origin.file == 0 ? "" : file.name, origin.line,
            message.substr(std::min(message.find('\n', file.name.size()), message.size()))};
}

/// Removes what follows a backslash from the front of `text`, and returns its character.
char take_escape(std::string_view& text) {
    constexpr std::string_view letters = "abfnrtv", characters = "\a\b\f\n\r\t\v";
    const bool hex = text[0] == 'x';
    const std::string_view digits = text.substr(hex ? 1 : 0, hex ? 2 : 3);
    unsigned code = 0;
    const char* const end =
        std::from_chars(digits.data(), digits.data() + digits.size(), code, hex ? 16 : 8).ptr;
    if (end != digits.data()) {
        text.remove_prefix(end - text.data());
        return char(code);
    }
    const char letter = text[0];
    text.remove_prefix(1);
    return letters.find(letter) == letters.npos ? letter : characters[letters.find(letter)];
}

} // namespace

Checks checks_for(const KernelOptions& options, const Environment& environment, Language language,
                  const std::string& file) {
    const Debug& debug = options.debug;
    Checks checks;
    const std::array flags{&checks.bounds, &checks.assertion,     &checks.nan,
                           &checks.race,   &checks.uninitialized, &checks.barrier,
                           &checks.lane,   &checks.undefined};
    const bool sees_all_threads = environment.target == Target::cpu;
    if (debug.all) {
        checks.bounds = !debug.allow_out_of_bounds;
        checks.assertion = checks.undefined = true;
        checks.race = checks.uninitialized = checks.barrier = checks.lane = sees_all_threads;
    }
    checks.bounds |= options.checked && language == Language::msl;
    for (const std::string& name : debug.checks) {
        const auto* found = std::ranges::find(check_names, name);
        if (found == check_names.end()) {
            throw ArgumentError(fmt::format("debug has no check '{}'.\nThe checks are: {}.", name,
                                            fmt::join(check_names, ", ")));
        }
        *flags[found - check_names.begin()] = true;
        if (checks.watched() && !sees_all_threads) {
            throw CompileError(
                fmt::format("{}: {} cannot make the check '{}'. Use the device \"cpu\", which can.",
                            file, environment.device, name));
        }
    }
    return checks;
}

std::shared_ptr<Sites> new_sites(const KernelOptions& options, const Environment& environment,
                                 Language language, const std::string& file,
                                 const Preprocessed* source) {
    auto sites = std::make_shared<Sites>();
    sites->language = language;
    sites->checks = checks_for(options, environment, language, file);
    if (!source) {
        sites->origin_of = [file](std::uint32_t line) { return std::pair(file, line); };
        return sites;
    }
    const auto text = std::make_shared<const Preprocessed>(*source);
    sites->locate = [text](std::uint32_t line) { return place_in(*text, line); };
    if (sites->checks.any()) {
        std::vector<std::string> paths;
        for (const Preprocessed::File& each : source->files) {
            paths.push_back(path_for_debugger(each.name));
        }
        sites->origin_of = [text, paths](std::uint32_t line) {
            const bool known = line != 0 && line <= text->origins.size();
            const auto origin = known ? text->origins[line - 1] : Preprocessed::Origin{};
            return std::pair(paths[origin.file], origin.line);
        };
    }
    return sites;
}

std::string string_value(std::string_view literal) {
    std::string value;
    for (std::string_view rest = literal.substr(1, literal.size() - 2); !rest.empty();) {
        const char first = rest[0];
        rest.remove_prefix(1);
        value += first == '\\' && !rest.empty() ? take_escape(rest) : first;
    }
    return value;
}

} // namespace kernlet::compiler
