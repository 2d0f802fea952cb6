#include "platform/shared_library.hpp"

#include "platform/system.hpp"

namespace kernlet::platform {
namespace {

// At load: the path may be relative to a working folder that changes later. Never destroyed, since
// a thread may still compile at exit.
const auto* const folder_at_load = [] {
    std::error_code ignored;
    return new std::filesystem::path(
        std::filesystem::absolute(system::own_file(), ignored).parent_path());
}();

} // namespace

const std::filesystem::path& own_folder() { return *folder_at_load; }

} // namespace kernlet::platform
