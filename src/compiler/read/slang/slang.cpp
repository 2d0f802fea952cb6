#include "compiler/read/slang/slang.hpp"

#include "compiler/interface.hpp"
#include "compiler/read/slang/runner.hpp"
#include "compiler/read/source/language.hpp"
#include "compiler/read/source/source_text.hpp"
#include "compiler/spirv/tools.hpp"
#include "platform/paths.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <regex>

namespace kernlet::compiler::slang {
namespace {

/// The files that Slang has read, one after another.
Preprocessed joined(const Source& source, const Reply& reply) {
    Preprocessed all{.files = {{name_of(source), normalized(source.code)}}};
    for (const auto& [path, text] : reply.files) {
        if (text) {
            require_text(*text, path);
            all.files.push_back({path, *text});
        }
        if (!source.includes.contains(path)) {
            all.tried[path] = text.has_value();
        }
    }
    for (std::uint32_t file = 0; file < all.files.size(); ++file) {
        const std::string& text = all.files[file].text;
        all.text += text;
        for (std::uint32_t line = 1, count = std::ranges::count(text, '\n'); line <= count;
             ++line) {
            all.origins.push_back({file, line});
        }
    }
    return all;
}

/// Nothing unless exactly one file fits.
std::optional<std::uint32_t> file_named(const Preprocessed& text, const std::string& name) {
    // An imported module is named in lower case, without its folder, and with a hash.
    static const std::regex hashed("([^/]*):[0-9A-F]{8,16}");
    std::smatch parts;
    const bool is_short = std::regex_match(name, parts, hashed);
    const auto fits = [&](const Preprocessed::File& file) {
        const std::filesystem::path path = platform::to_path(file.name);
        return is_short ? std::ranges::equal(platform::to_text(path.filename()), parts.str(1),
                                             [](unsigned char a, unsigned char b) {
                                                 return std::tolower(a) == std::tolower(b);
                                             })
                        : path.lexically_normal() == platform::to_path(name).lexically_normal();
    };
    const auto found = std::ranges::find_if(text.files, fits);
    const bool is_clear =
        found != text.files.end() && (!is_short || std::ranges::count_if(text.files, fits) == 1);
    return is_clear ? std::optional(found - text.files.begin()) : std::nullopt;
}

/// Has the module's lines count through all the files, as `text` does.
void renumber_lines(spirv::Words& words, const Preprocessed& text) {
    constexpr std::size_t header_words = 5;
    // For each string that names a file, the lines before that.
    std::map<spirv::Id, std::uint32_t> before;
    for (auto each = std::span(words).subspan(header_words); !each.empty();
         each = each.subspan(each[0] >> 16)) {
        if ((each[0] & spv::OpCodeMask) == spv::OpString) {
            if (const auto file = file_named(text, reinterpret_cast<const char*>(&each[2]))) {
                before[each[1]] =
                    std::ranges::lower_bound(text.origins, *file, {}, &Preprocessed::Origin::file) -
                    text.origins.begin();
            }
        } else if ((each[0] & spv::OpCodeMask) == spv::OpLine) {
            each[2] = before.contains(each[1]) && each[2] != 0 ? before[each[1]] + each[2] : 0;
        }
    }
}

/// For the first error in Slang's log.
CompileError explain(std::string_view log, const Preprocessed& text) {
    enum Field : std::uint8_t {
        code,
        severity,
        file,
        line,
        column,
        last_line,
        last_column,
        message
    };
    std::vector<std::vector<std::string>> rows;
    for (std::string_view rest = log; !rest.empty();) {
        std::vector<std::string>& row = rows.emplace_back(1);
        for (const char c : take_line(rest)) {
            c == '\t' && row.size() <= message ? void(row.emplace_back()) : row.back().push_back(c);
        }
        row.resize(message + 1);
    }
    const auto first = std::ranges::find_if(
        rows, [](const auto& row) { return row[severity].ends_with("error"); });
    if (first == rows.end()) {
        return text.error(0, fmt::format("Slang cannot compile this shader. {}", trimmed(log)));
    }
    const auto& row = *first;
    // The next row may say more of the same place.
    const std::string more =
        first + 1 != rows.end() && first[1][severity] == "span" ? first[1][message] : "";
    const auto found = file_named(text, row[file]);
    const auto number = [&](Field field) {
        std::uint32_t value = 0;
        std::from_chars(row[field].data(), row[field].data() + row[field].size(), value);
        return found ? value : 0;
    };
    return error_in(text.files[found.value_or(0)], number(line),
                    more.starts_with(row[message])
                        ? more
                        : fmt::format("{}{}{}", row[message], more.empty() ? "" : ": ", more),
                    number(column));
}

} // namespace

std::vector<std::string> entries(const Source& source, Language language,
                                 const KernelOptions& options) {
    const Reply reply = run(source, language, options, nullptr);
    if (!reply.succeeded) {
        throw explain(reply.log, joined(source, reply));
    }
    return reply.entries;
}

spirv::Shader read(const Source& source, Language language, const KernelOptions& options,
                   const Environment& environment, Preprocessed& text) {
    constexpr std::string_view no_such_entry = "E38000";
    const std::string file = name_of(source);
    const Reply reply = run(source, language, options, &environment);
    text = joined(source, reply);
    if (reply.succeeded ? reply.code.empty() : reply.log.find(no_such_entry) != reply.log.npos) {
        choose_entry(reply.succeeded ? reply.entries : entries(source, language, options),
                     options.entry, file);
    }
    if (!reply.succeeded) {
        throw explain(reply.log, text);
    }
    spirv::Words words = spirv::words_of(reply.code, file);
    renumber_lines(words, text);
    spirv::Shader shader = spirv::load(words, language, file, options, environment, restore_names);
    take_blocks_apart(shader.program.bindings);
    return shader;
}

} // namespace kernlet::compiler::slang
