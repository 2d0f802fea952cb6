#include "platform/process.hpp"

#include "platform/paths.hpp"
#include "platform/system.hpp"
#include "platform/windows/api.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <sstream>

/// Adds to the program's own handlers. Those that a DLL registers with `atexit` run only after
/// Windows has killed every other thread.
// NOLINTNEXTLINE(bugprone-reserved-identifier): the C library's name
extern "C" int _crt_atexit(void (*action)());

namespace kernlet::platform {

namespace fs = std::filesystem;

namespace {

/// Quotes each word so that the program's C library gives it back unchanged.
std::wstring command_line(const std::vector<std::string>& words) {
    std::string line;
    for (const std::string& word : words) {
        line += line.empty() ? "\"" : " \"";
        // Backslashes escape only before a quote.
        std::size_t backslashes = 0;
        for (const char letter : word) {
            line.append(letter == '"' ? backslashes + 1 : 0, '\\') += letter;
            backslashes = letter == '\\' ? backslashes + 1 : 0;
        }
        line.append(backslashes, '\\') += '"';
    }
    return widen(line);
}

/// This process's variables, with `folder` for temporary files.
std::wstring environment_with(const fs::path& folder) {
    constexpr std::wstring_view replaced[] = {L"TEMP=", L"TMP=", L"TMPDIR="};
    std::wstring block;
    wchar_t* const inherited = GetEnvironmentStringsW();
    for (const wchar_t* entry = inherited; *entry; entry += wcslen(entry) + 1) {
        if (std::none_of(std::begin(replaced), std::end(replaced), [&](std::wstring_view name) {
                return _wcsnicmp(entry, name.data(), name.size()) == 0;
            })) {
            block.append(entry) += L'\0';
        }
    }
    FreeEnvironmentStringsW(inherited);
    for (const std::wstring_view name : replaced) {
        block.append(name).append(folder.native()) += L'\0';
    }
    return block;
}

/// A program in it shows no dialog when it crashes, and does not outlive this process.
Handle quiet_job() {
    Handle job(CreateJobObjectW(nullptr, nullptr));
    JOBOBJECT_EXTENDED_LIMIT_INFORMATION limits{};
    limits.BasicLimitInformation.LimitFlags =
        JOB_OBJECT_LIMIT_DIE_ON_UNHANDLED_EXCEPTION | JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE;
    SetInformationJobObject(job.get(), JobObjectExtendedLimitInformation, &limits, sizeof limits);
    return job;
}

} // namespace

std::string variable(const char* name) {
    return narrow(text_from([wide = widen(name)](wchar_t* text, DWORD size) {
        return GetEnvironmentVariableW(wide.c_str(), text, size);
    }));
}

std::vector<fs::path> system::folders_in(const char* name) {
    std::vector<fs::path> folders;
    std::istringstream list(variable(name));
    for (std::string folder; std::getline(list, folder, ';');) {
        std::erase(folder, '"');
        if (!folder.empty()) {
            folders.push_back(to_path(folder));
        }
    }
    return folders;
}

fs::path system::as_program(fs::path name) {
    if (_wcsicmp(name.extension().c_str(), L".exe") != 0) {
        name += ".exe";
    }
    std::error_code ignored;
    return fs::is_regular_file(name, ignored) ? std::move(name) : fs::path();
}

Ending run_program(std::vector<std::string> command, const fs::path& folder) {
    const auto failure = [&] {
        return DeviceError(fmt::format("Cannot start {}: {}.", command[0], last_error()));
    };
    SECURITY_ATTRIBUTES inheritable{sizeof inheritable, nullptr, TRUE};
    // A program that another thread starts may inherit it too, and must not keep it from going.
    HANDLE log = CreateFileW((folder / "log").c_str(), GENERIC_WRITE,
                             FILE_SHARE_READ | FILE_SHARE_WRITE | FILE_SHARE_DELETE, &inheritable,
                             CREATE_ALWAYS, FILE_ATTRIBUTE_NORMAL, nullptr);
    if (log == INVALID_HANDLE_VALUE) {
        throw failure();
    }
    const Handle owned_log(log);

    STARTUPINFOEXW start{{.cb = sizeof start,
                          .dwFlags = STARTF_USESTDHANDLES | STARTF_FORCEOFFFEEDBACK,
                          .hStdOutput = log,
                          .hStdError = log}};
    SIZE_T size = 0;
    InitializeProcThreadAttributeList(nullptr, 1, 0, &size);
    std::vector<std::byte> attributes(size);
    start.lpAttributeList = reinterpret_cast<LPPROC_THREAD_ATTRIBUTE_LIST>(attributes.data());
    InitializeProcThreadAttributeList(start.lpAttributeList, 1, 0, &size);
    const std::unique_ptr<_PROC_THREAD_ATTRIBUTE_LIST, decltype(&DeleteProcThreadAttributeList)>
        owned_attributes(start.lpAttributeList, DeleteProcThreadAttributeList);
    UpdateProcThreadAttribute(start.lpAttributeList, 0, PROC_THREAD_ATTRIBUTE_HANDLE_LIST, &log,
                              sizeof log, nullptr, nullptr);

    PROCESS_INFORMATION child{};
    if (!CreateProcessW(to_path(command[0]).c_str(), command_line(command).data(), nullptr, nullptr,
                        TRUE,
                        CREATE_SUSPENDED | CREATE_UNICODE_ENVIRONMENT | DETACHED_PROCESS |
                            EXTENDED_STARTUPINFO_PRESENT,
                        environment_with(folder).data(), nullptr, &start.StartupInfo, &child)) {
        throw failure();
    }
    const Handle process(child.hProcess), thread(child.hThread), job = quiet_job();
    AssignProcessToJobObject(job.get(), process.get());
    ResumeThread(thread.get());
    WaitForSingleObject(process.get(), INFINITE);
    DWORD status = 0;
    GetExitCodeProcess(process.get(), &status);
    // The code of an exception that nothing caught has its highest bit set, and `abort` gives 3.
    const bool crashed = status >> 31 != 0 || status == 3;
    return {status == 0, crashed ? fmt::format("status {:#x}", status) : ""};
}

// Windows has no fork.
bool in_forked_children(void (*)()) { return true; }
void skip_earlier_exit_handlers() {}

void at_exit(void (*action)()) {
    // The handler must still be there after the program has freed this library.
    HMODULE own = nullptr;
    GetModuleHandleExW(GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS | GET_MODULE_HANDLE_EX_FLAG_PIN,
                       reinterpret_cast<const wchar_t*>(action), &own);
    _crt_atexit(action);
}

// A DLL's static objects go after all of the program's handlers.
void first_at_exit(void (*action)()) { at_exit(action); }

} // namespace kernlet::platform
