#include "platform/files.hpp"
#include "platform/macos/vulkan_files.hpp"
#include "platform/process.hpp"

#include <gtest/gtest.h>

#include <cstdlib>
#include <fstream>
#include <map>

namespace kernlet::platform {
namespace {

namespace fs = std::filesystem;
using Files = std::vector<fs::path>;

/// A folder that stands for a Mac's root, with none of this machine's variables.
class VulkanOnAMac : public testing::Test {
  protected:
    void SetUp() override {
        for (const char* name :
             {"CONDA_PREFIX", "DYLD_LIBRARY_PATH", "HOME", "HOMEBREW_PREFIX", "VK_DRIVER_FILES",
              "VK_ICD_FILENAMES", "VK_INSTANCE_LAYERS", "VULKAN_SDK"}) {
            before_[name] = variable(name);
            unsetenv(name);
        }
        set("HOME", "Users/a");
    }

    void TearDown() override {
        for (const auto& [name, value] : before_) {
            value.empty() ? unsetenv(name.c_str()) : setenv(name.c_str(), value.c_str(), 1);
        }
    }

    void set(const char* name, const char* folder) const {
        setenv(name, (root_.path / folder).c_str(), 1);
    }

    fs::path install(const char* folder, const char* name = "libMoltenVK.dylib") const {
        fs::path file = root_.path / folder / name;
        fs::create_directories(file.parent_path());
        std::ofstream(file) << "library";
        return file;
    }

    Files found() const {
        return find_vulkan_files(root_.path,
                                 root_.path / "env/lib/python3.12/site-packages/kernlet");
    }

  private:
    TemporaryFolder root_;
    std::map<std::string, std::string> before_;
};

TEST_F(VulkanOnAMac, IsFoundWhereEachInstallerPutsIt) {
    EXPECT_EQ(found(), Files());
    set("DYLD_LIBRARY_PATH", "chosen");
    set("VULKAN_SDK", "sdk/macOS");
    set("CONDA_PREFIX", "active");
    const Files best_first{install("chosen"),
                           install("sdk/macOS/lib"),
                           install("env/lib"),
                           install("active/lib"),
                           install("opt/homebrew/lib"),
                           install("usr/local/lib"),
                           install("Users/a/VulkanSDK/1.4.321.0/macOS/lib"),
                           install("Users/a/VulkanSDK/1.4.99.1/macOS/lib")};
    EXPECT_EQ(found(), best_first);
}

TEST_F(VulkanOnAMac, TheLoaderComesFirstOnlyIfItIsSpokenTo) {
    const fs::path loader = install("env/lib", "libvulkan.1.dylib"),
                   driver = install("opt/homebrew/lib");
    EXPECT_EQ(found(), (Files{driver, loader}));
    set("VK_DRIVER_FILES", "driver.json");
    EXPECT_EQ(found(), (Files{loader, driver}));
}

} // namespace
} // namespace kernlet::platform
