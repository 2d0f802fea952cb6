#pragma once

#include <kernlet/kernlet.hpp>

#include <gtest/gtest.h>

#include <algorithm>
#include <cstdlib>
#include <sstream>
#include <string>
#include <vector>

namespace kernlet::test {

using Floats = std::vector<float>;

inline constexpr const char* saxpy_source = R"(
    @group(0) @binding(0) var<storage, read> x: array<f32>;
    @group(0) @binding(1) var<storage, read_write> y: array<f32>;
    @group(0) @binding(2) var<uniform> a: f32;
    @compute @workgroup_size(256)
    fn saxpy(@builtin(global_invocation_id) id: vec3u) { y[id.x] += a * x[id.x]; })";

/// Every device, or those that KERNLET_TEST_DEVICES=id,id picks.
inline std::vector<std::string> device_ids() {
    const char* chosen = std::getenv("KERNLET_TEST_DEVICES");
    std::istringstream list(chosen ? chosen : "");
    std::vector<std::string> ids;
    for (std::string id; std::getline(list, id, ',');) {
        ids.push_back(id);
    }
    return ids.empty() ? devices() : ids;
}

/// A device's id as part of a test's name.
inline std::string test_name(const testing::TestParamInfo<std::string>& info) {
    std::string name = info.param;
    std::ranges::replace(name, ':', '_');
    return name;
}

/// Whether `call` throws an `Expected` whose message holds `words`.
template <class Expected>
testing::AssertionResult raises(std::string_view words, const std::function<void()>& call) {
    try {
        call();
    } catch (const Expected& error) {
        const bool found = std::string_view(error.what()).find(words) != std::string_view::npos;
        return testing::AssertionResult(found) << "the message is: " << error.what();
    }
    return testing::AssertionFailure() << "nothing was thrown";
}

} // namespace kernlet::test
