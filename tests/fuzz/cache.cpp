// The cache's reader gives back exactly what was stored under a key, or nothing.

#include "fuzz.hpp"

#include "runtime/kernel/cache_folder.hpp"

using kernlet::runtime::CacheFolder;

void fuzz(std::string_view input) {
    const std::string key = kernlet::runtime::digest("key");
    const std::string content = CacheFolder::unseal(key, input);
    require(content.empty() || CacheFolder::seal(key, content) == input);

    std::string file = CacheFolder::seal(key, input);
    require(CacheFolder::unseal(key, file) == input);
    require(CacheFolder::unseal(kernlet::runtime::digest("other"), file).empty());

    const std::size_t at = std::hash<std::string_view>()(input) % file.size();
    require(CacheFolder::unseal(key, std::string_view(file).substr(0, at)).empty());
    file[at] ^= 1;
    require(CacheFolder::unseal(key, file).empty());
}
