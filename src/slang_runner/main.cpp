// The program kernlet-slang. Slang's compiler is a library, which some shaders crash, so it runs
// here and not in the user's process. It replaces the file "request" in TMPDIR with the reply.
// compiler/read/slang/runner.hpp describes both.

#include "api.hpp"
#include "platform/files.hpp"
#include "platform/paths.hpp"
#include "platform/process.hpp"

#include <nlohmann/json.hpp>

#include <iostream>

namespace kernlet::slang {
namespace {

using nlohmann::json;

/// A byte of another encoding would make Slang swallow what follows it, such as a comment's end.
std::string as_utf8(const json& text) {
    return json::parse(text.dump(-1, ' ', false, json::error_handler_t::replace));
}

/// Serves the files that a shader includes or imports, and notes each that is asked for.
class Files final : public FileSystem {
  public:
    Files(const Api& api, const json& given, json& asked)
        : api_(api), given_(given), asked_(asked) {}

    Result query(const std::uint32_t* id, void** found) noexcept override {
        *found = cast(id);
        return *found ? 0 : no_interface;
    }
    std::uint32_t add_reference() noexcept override { return 1; }
    std::uint32_t release() noexcept override { return 1; }

    /// By the first word of Slang's ids for this class and its bases.
    void* cast(const std::uint32_t* id) noexcept override {
        return *id == 0 || *id == 0x87ede0e1 || *id == 0x003a09fc ? this : nullptr;
    }

    // NOLINTNEXTLINE(bugprone-exception-escape): the end of this program is reported
    Result load(const char* name, Blob** contents) noexcept override {
        const std::filesystem::path file = platform::to_path(name).lexically_normal();
        const std::string path = platform::to_text(file);
        // A module that is compiled already would not travel with a pickled kernel.
        if (path.ends_with(".slang-module")) {
            return not_found;
        }
        std::error_code ignored;
        json& text = asked_[path];
        if (given_.contains(path)) {
            text = given_[path];
        } else if (text.is_null() && std::filesystem::is_regular_file(file, ignored)) {
            text = platform::read_file(file);
        }
        if (text.is_null()) {
            return not_found;
        }
        // Slang makes no blob of nothing.
        const std::string whole = as_utf8(text) + '\n';
        *contents = api_.create_blob(whole.data(), whole.size());
        return 0;
    }

  private:
    const Api& api_;
    const json& given_;
    json& asked_;
};

const char* text_of(const json& value) { return value.get_ref<const std::string&>().c_str(); }

class Compiler {
  public:
    Compiler(void* library, const json& request)
        : api_(library), request_(request), session_(api_.create_session(nullptr)) {}

    /// With no entry, it only lists them.
    void run(const std::string& entry) {
        void* const job = api_.create_request(session_);
        std::vector<const char*> options;
        std::ranges::transform(request_["options"], std::back_inserter(options), text_of);
        if (entry.empty()) {
            options.push_back("-no-codegen");
        }
        if (api_.set_options(job, options.data(), int(options.size())) < 0) {
            throw Error("it is too old");
        }
        api_.set_files(job, &files_);
        for (const json& folder : request_["folders"]) {
            api_.add_folder(job, text_of(folder));
        }
        for (const auto& [name, value] : request_["defines"].items()) {
            api_.add_define(job, name.c_str(), text_of(value));
        }
        const int unit = api_.add_unit(job, request_["is_hlsl"] ? 2 : 1, "kernlet_shader");
        api_.add_text(job, unit, text_of(request_["path"]), as_utf8(request_["text"]).c_str());
        if (!entry.empty()) {
            api_.add_entry(job, unit, entry.c_str(), compute_stage);
        }
        Blob* code = nullptr;
        const bool succeeded =
            api_.compile(job) >= 0 && (entry.empty() || (api_.code(job, 0, &code) >= 0 && code));
        reply["succeeded"] = succeeded;
        reply["log"] = api_.log(job);
        if (succeeded && entry.empty()) {
            list_entries(api_.reflection(job));
        } else if (succeeded) {
            reply["code"] = std::string(static_cast<const char*>(code->data()), code->size());
        }
    }

    json reply{{"files", json::object()}, {"entries", json::array()}, {"code", ""}};

  private:
    void list_entries(void* program) {
        for (std::uint64_t i = 0; i < api_.entry_count(program); ++i) {
            if (void* const entry = api_.entry(program, i);
                api_.entry_stage(entry) == compute_stage) {
                reply["entries"].push_back(api_.entry_name(entry));
            }
        }
    }

    const Api api_;
    const json& request_;
    void* session_;
    Files files_{api_, request_["includes"], reply["files"]};
};

void serve() {
    // Not an argument, which on Windows would lose most scripts' letters.
    const std::filesystem::path file = platform::to_path(platform::variable("TMPDIR")) / "request";
    const json request = json::from_msgpack(platform::read_file(file));
    const std::filesystem::path path = platform::to_path(text_of(request["library"]));
    void* const library = platform::open_library(path);
    if (!library) {
        throw Error(platform::library_error());
    }
    // Slang asks for this one by its bare name, which Windows finds only if it is loaded already.
    std::error_code missing;
    for (const auto& each : std::filesystem::directory_iterator(path.parent_path(), missing)) {
        if (platform::is_library(each.path(), "slang-glslang")) {
            platform::open_library(each.path());
        }
    }
    Compiler compiler(library, request);
    compiler.run(request["entry"]);
    if (const json& entries = compiler.reply["entries"];
        request["compiles"] && entries.size() == 1) {
        compiler.run(entries[0]);
    }
    std::string bytes;
    json::to_msgpack(compiler.reply, bytes);
    platform::write_whole_file(file, bytes);
}

} // namespace
} // namespace kernlet::slang

int main() {
    try {
        kernlet::slang::serve();
    } catch (const std::exception& error) {
        std::cerr << error.what();
        return 1;
    }
}
