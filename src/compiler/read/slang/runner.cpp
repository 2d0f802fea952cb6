#include "compiler/read/slang/runner.hpp"

#include "compiler/packages.hpp"
#include "compiler/read/source/defines.hpp"
#include "compiler/read/source/language.hpp"
#include "compiler/read/source/source_text.hpp"
#include "platform/files.hpp"
#include "platform/paths.hpp"
#include "platform/process.hpp"
#include "platform/shared_library.hpp"

#include <fmt/format.h>
#include <nlohmann/json.hpp>

namespace kernlet::compiler::slang {
namespace {

namespace fs = std::filesystem;
using nlohmann::json;

fs::path find_library(const std::string& file) {
    std::error_code missing;
    if (const std::string named = platform::variable("KERNLET_SLANG"); !named.empty()) {
        return fs::weakly_canonical(platform::to_path(named), missing);
    }
    for (const fs::path& folder : package_folders()) {
        for (const auto& each : fs::directory_iterator(folder / "slangpy", missing)) {
            if (platform::is_library(each.path(), "slang-compiler")) {
                return each.path();
            }
        }
    }
    throw CompileError(fmt::format("{}: Slang and HLSL need Slang's compiler. Run pip install "
                                   "'kernlet[slang]', or set KERNLET_SLANG to its library.",
                                   file));
}

json request_for(const Source& source, Language language, const KernelOptions& options) {
    const fs::path library = find_library(name_of(source));
    std::error_code missing;
    // The request is the key in the cache, and the size tells versions apart.
    json request{{"library", platform::to_text(library)},
                 {"library_size", fs::file_size(library, missing)},
                 {"is_hlsl", language == Language::hlsl},
                 {"path", name_of(source)},
                 {"text", normalized(source.code)},
                 {"includes", source.includes},
                 {"defines", json::object()},
                 {"folders", json::array()}};
    for (const fs::path& folder : options.include_dirs) {
        request["folders"].push_back(platform::to_text(folder));
    }
    for (const std::string& define : all_defines(language, "", options)) {
        const std::size_t cut = define.find('=');
        if (define.find('(') < cut) {
            throw CompileError(fmt::format("the define '{}' has parameters, which Slang's compiler "
                                           "takes only in the shader's own text",
                                           define.substr(0, cut)));
        }
        request["defines"][define.substr(0, cut)] = define.substr(cut + 1);
    }
    return request;
}

std::string packed(const json& value) {
    std::string bytes;
    json::to_msgpack(value, bytes);
    return bytes;
}

/// Null if it has crashed.
json run_once(const json& request) {
    const platform::TemporaryFolder workspace;
    const fs::path file = workspace.path / "request";
    platform::write_whole_file(file, packed(request));
    const platform::Ending ending = platform::run_program(
        {platform::to_text(platform::own_folder() / KERNLET_SLANG_RUNNER)}, workspace.path);
    json reply = json::from_msgpack(platform::read_file(file), true, false);
    if (reply.contains("succeeded")) {
        return reply;
    }
    if (!ending.signal.empty()) {
        return {};
    }
    throw CompileError(fmt::format("{}: Slang's compiler does not work: {}. Run pip install "
                                   "--upgrade 'kernlet[slang]', and unset KERNLET_SLANG.",
                                   request["path"].get<std::string>(),
                                   platform::read_file(workspace.path / "log")));
}

json run_with_options(json request) {
    // kernlet optimizes for itself, and -g1 gives the lines.
    json& options = request["options"] = {"-target",
                                          "spirv",
                                          "-O0",
                                          "-g1",
                                          "-fvk-use-entrypoint-name",
                                          "-enable-machine-readable-diagnostics"};
    const auto add = [&](const json& more) {
        options.insert(options.end(), more.begin(), more.end());
    };
    add(request["is_hlsl"] ? json::array({"-fvk-use-dx-layout", "-matrix-layout-column-major"})
                           : json::array({"-matrix-layout-row-major"}));
    const auto attempt = [&] {
        // This keeps an unused parameter in its place, but Slang fails on some shaders with it.
        json keeping = request;
        keeping["options"].push_back("-preserve-params");
        const json reply = run_once(keeping);
        const bool is_broken =
            reply.is_null() || reply.value("log", "").find("InternalError") != std::string::npos;
        return is_broken ? run_once(request) : reply;
    };
    json reply = attempt();
    // Direct3D numbers each kind of register from 0.
    constexpr std::string_view plain_register = "E39029";
    if (!reply.is_null() && reply.value("log", "").find(plain_register) != std::string::npos) {
        add({"-fvk-b-shift", "1000", "all", "-fvk-t-shift", "2000", "all", "-fvk-u-shift", "3000",
             "all", "-fvk-s-shift", "4000", "all"});
        reply = attempt();
    }
    if (reply.is_null()) {
        throw CompileError(
            fmt::format("{}: Slang's compiler crashed on this shader. Simplify it, or "
                        "run pip install --upgrade 'kernlet[slang]'.",
                        request["path"].get<std::string>()));
    }
    return reply;
}

/// What the paths that Slang has tried hold now, in the form of its reply.
json look_again(json files, const Source& source) {
    for (const auto& [path, text] : files.items()) {
        std::error_code ignored;
        if (!source.includes.contains(path)) {
            const fs::path file = platform::to_path(path);
            text = fs::is_regular_file(file, ignored) ? json(read_shader_file(file)) : json();
        }
    }
    return files;
}

json run_cached(const json& request, const Source& source, const Environment& environment) {
    // A reply names the files that it was made from. If they have changed, what they hold now leads
    // to another.
    constexpr int most_steps = 4;
    std::string key = packed(request);
    for (int step = 0; environment.cached && step < most_steps; ++step) {
        json reply;
        const std::string kept = environment.cached(key, [&] {
            reply = run_with_options(request);
            // A failure may be the machine's, and must not outlast its cause.
            return reply["succeeded"] ? packed(reply) : "";
        });
        if (!reply.is_null()) {
            return reply;
        }
        reply = json::from_msgpack(kept);
        const json now = look_again(reply["files"], source);
        if (now == reply["files"]) {
            return reply;
        }
        key += packed(now);
    }
    return run_with_options(request);
}

} // namespace

Reply run(const Source& source, Language language, const KernelOptions& options,
          const Environment* environment) {
    json request = request_for(source, language, options);
    request["compiles"] = environment != nullptr;
    request["entry"] = environment ? options.entry : "";
    const json found =
        environment ? run_cached(request, source, *environment) : run_with_options(request);
    Reply reply{found["succeeded"], found["log"], found["entries"], found["code"]};
    for (const auto& [path, text] : found["files"].items()) {
        reply.files[path] =
            text.is_null() ? std::nullopt : std::optional(normalized(text.get<std::string>()));
    }
    return reply;
}

} // namespace kernlet::compiler::slang
