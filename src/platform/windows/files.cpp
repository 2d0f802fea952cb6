#include "platform/files.hpp"

#include "platform/paths.hpp"
#include "platform/process.hpp"
#include "platform/system.hpp"
#include "platform/windows/api.hpp"

#include <aclapi.h>
#include <sddl.h>

namespace kernlet::platform {
namespace {

/// Who this process runs as.
class User {
  public:
    User() {
        HANDLE token = nullptr;
        OpenProcessToken(GetCurrentProcess(), TOKEN_QUERY, &token);
        const Handle owned(token);
        DWORD size = 0;
        GetTokenInformation(token, TokenUser, &record_, sizeof record_, &size);
    }
    User(const User&) = delete;
    User& operator=(const User&) = delete;

    PSID id() const { return record_.user.User.Sid; }

    /// The system and its administrators can write anywhere, as root can.
    bool trusts(PSID other) const {
        return other && id() &&
               (EqualSid(other, id()) || IsWellKnownSid(other, WinLocalSystemSid) ||
                IsWellKnownSid(other, WinBuiltinAdministratorsSid) ||
                IsWellKnownSid(other, WinCreatorOwnerSid) ||
                IsWellKnownSid(other, WinCreatorOwnerRightsSid));
    }

  private:
    struct {
        TOKEN_USER user;
        BYTE room_for_id[SECURITY_MAX_SID_SIZE];
    } record_{};
};

} // namespace

std::filesystem::path usual_cache_folder() {
    const std::filesystem::path local = to_path(variable("LOCALAPPDATA"));
    return local.empty() ? local : local / "kernlet" / "Cache";
}

std::vector<std::filesystem::path> system::temporary_places() {
    return {text_from([](wchar_t* text, DWORD size) { return GetTempPathW(size, text); })};
}

bool system::create_file(const std::filesystem::path& path, std::string_view content) {
    // It inherits its folder's rights.
    const HANDLE file = CreateFileW(path.c_str(), GENERIC_WRITE, 0, nullptr, CREATE_NEW,
                                    FILE_ATTRIBUTE_NORMAL, nullptr);
    if (file == INVALID_HANDLE_VALUE) {
        return false;
    }
    DWORD written = 0;
    WriteFile(file, content.data(), DWORD(content.size()), &written, nullptr);
    return CloseHandle(file) && written == content.size();
}

bool system::create_folder(const std::filesystem::path& path) {
    wchar_t* user = nullptr;
    if (!ConvertSidToStringSidW(User().id(), &user)) {
        return false;
    }
    const LocalMemory owned_user(user);
    // Nothing from its parent. All rights for this user and the system, on all that it will hold.
    const std::wstring rights = L"D:P(A;OICI;FA;;;" + std::wstring(user) + L")(A;OICI;FA;;;SY)";
    SECURITY_ATTRIBUTES security{sizeof security};
    if (!ConvertStringSecurityDescriptorToSecurityDescriptorW(
            rights.c_str(), SDDL_REVISION_1, &security.lpSecurityDescriptor, nullptr)) {
        return false;
    }
    const LocalMemory owned_rights(security.lpSecurityDescriptor);
    return CreateDirectoryW(path.c_str(), &security);
}

bool system::is_private_folder(const std::filesystem::path& path) {
    constexpr ACCESS_MASK writing = FILE_ADD_FILE | FILE_ADD_SUBDIRECTORY | FILE_DELETE_CHILD |
                                    WRITE_DAC | WRITE_OWNER | GENERIC_WRITE | GENERIC_ALL;
    PSID owner = nullptr;
    PACL rights = nullptr;
    PSECURITY_DESCRIPTOR security = nullptr;
    GetNamedSecurityInfoW(path.c_str(), SE_FILE_OBJECT,
                          OWNER_SECURITY_INFORMATION | DACL_SECURITY_INFORMATION, &owner, nullptr,
                          &rights, nullptr, &security);
    const LocalMemory owned(security);
    const User user;
    std::error_code ignored;
    // With no list of rights, everyone has them all.
    if (!std::filesystem::is_directory(path, ignored) || !user.trusts(owner) || !rights) {
        return false;
    }
    void* entry = nullptr;
    for (DWORD i = 0; GetAce(rights, i, &entry); ++i) {
        auto& granted = *static_cast<ACCESS_ALLOWED_ACE*>(entry);
        const BYTE type = granted.Header.AceType;
        if (type != ACCESS_DENIED_ACE_TYPE && (granted.Mask & writing) != 0 &&
            (type != ACCESS_ALLOWED_ACE_TYPE || !user.trusts(&granted.SidStart))) {
            return false;
        }
    }
    return true;
}

bool system::is_error_stream_a_terminal() {
    DWORD mode = 0;
    return GetConsoleMode(GetStdHandle(STD_ERROR_HANDLE), &mode);
}

} // namespace kernlet::platform
