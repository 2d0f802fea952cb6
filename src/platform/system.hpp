#pragma once

#include "platform/threads.hpp"

#include <filesystem>
#include <string>
#include <string_view>
#include <system_error>
#include <vector>

/// What a system's folder gives the code that all share. Only src/platform/ includes it.
namespace kernlet::platform::system {

/// These make what only this user may use, and fail if the name is taken.
bool create_file(const std::filesystem::path& path, std::string_view content);
bool create_folder(const std::filesystem::path& path);
bool is_private_folder(const std::filesystem::path& path);

/// Where temporary files go, best first.
std::vector<std::filesystem::path> temporary_places();

/// The folders in an environment variable such as PATH.
std::vector<std::filesystem::path> folders_in(const char* name);
/// The file that starts under this name, or an empty path.
std::filesystem::path as_program(std::filesystem::path name);

/// Calls `work` on a new thread, and sets `thread`. `work` must outlive it.
std::error_code start_thread(Stack stack, std::function<void()>& work, std::uintptr_t& thread);
void join_thread(std::uintptr_t thread);
void name_this_thread(const char* name);
bool is_main_thread();

/// Lets the processor run code that has just been written.
void flush_instructions(char* start, std::size_t size);

/// The file of the library, or the program, that holds this code.
std::filesystem::path own_file();
bool is_error_stream_a_terminal();

} // namespace kernlet::platform::system
