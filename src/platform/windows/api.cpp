#include "platform/windows/api.hpp"

namespace kernlet::platform {

std::wstring widen(std::string_view text) {
    std::wstring wide(text.size(), L'\0');
    wide.resize(MultiByteToWideChar(CP_UTF8, 0, text.data(), int(text.size()), wide.data(),
                                    int(wide.size())));
    return wide;
}

std::string narrow(std::wstring_view text) {
    std::string bytes(3 * text.size(), '\0');
    bytes.resize(WideCharToMultiByte(CP_UTF8, 0, text.data(), int(text.size()), bytes.data(),
                                     int(bytes.size()), nullptr, nullptr));
    return bytes;
}

std::string last_error() {
    const DWORD code = GetLastError();
    wchar_t text[512];
    const std::wstring_view message(
        text, FormatMessageW(FORMAT_MESSAGE_FROM_SYSTEM | FORMAT_MESSAGE_IGNORE_INSERTS, nullptr,
                             code, 0, text, std::size(text), nullptr));
    return message.empty() ? "error " + std::to_string(code)
                           : narrow(message.substr(0, message.find_last_not_of(L". \r\n") + 1));
}

} // namespace kernlet::platform
