"""MoltenVK without a Mac: stand_in_moltenvk.cpp over Mesa's software driver.

As a pytest plug-in (`pytest -p stand_in_moltenvk`), it makes that the only Vulkan driver.
"""

import json
import os
import tempfile
from pathlib import Path

from stand_in import build_library


def build_driver(folder):
    """Returns the variables with which a new process finds it behind the loader, and as that."""
    driver, manifest = folder / "moltenvk.so", folder / "moltenvk.json"
    as_loader = build_library(driver)
    (folder / "libvulkan.so.1").symlink_to(driver)
    entry = {"library_path": str(driver), "api_version": "1.3.0", "is_portability_driver": True}
    manifest.write_text(json.dumps({"file_format_version": "1.0.1", "ICD": entry}))
    behind_loader = {
        "VK_DRIVER_FILES": str(manifest),
        # Debian 12's loader and layers predate VK_EXT_layer_settings.
        "VK_LOADER_DISABLE_INST_EXT_FILTER": "1",
        "VK_LAYER_MESSAGE_ID_FILTER": "VUID-VkInstanceCreateInfo-pNext-pNext:VUID_Undefined",
    }
    return behind_loader, as_loader


def pytest_configure(config):
    # Workers inherit the variables.
    if not hasattr(config, "workerinput"):
        folder = tempfile.TemporaryDirectory()
        config.add_cleanup(folder.cleanup)
        os.environ.update(build_driver(Path(folder.name))[0])
