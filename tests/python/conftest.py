"""One test body runs on every device. KERNLET_TEST_DEVICES=id,id picks some of them."""

import os

import pytest

import kernlet as kl

DEVICES = [name for name in os.environ.get("KERNLET_TEST_DEVICES", "").split(",") if name]
DEVICES = DEVICES or kl.devices()


@pytest.fixture(params=DEVICES)
def device(request):
    return kl.Device(request.param)


@pytest.fixture(params=[d for d in DEVICES if not d.startswith("vulkan")])
def msl_device(request):
    return kl.Device(request.param)


@pytest.fixture(params=[d for d in DEVICES if d.startswith("vulkan")])
def vulkan_device(request):
    return kl.Device(request.param)
