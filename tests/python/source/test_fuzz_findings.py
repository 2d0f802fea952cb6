"""Inputs of the kinds that the fuzzers in tests/fuzz have found."""

import pytest

import kernlet as kl
from helpers import SAXPY

NOT_UNICODE = "\udb20"


@pytest.mark.parametrize(
    "options",
    [
        {"entry": NOT_UNICODE},
        {"label": NOT_UNICODE},
        {"language": NOT_UNICODE},
        {"defines": {"A": NOT_UNICODE}},
        {"constants": {NOT_UNICODE: 1}},
        {"include_dirs": ["a\0b"]},
    ],
    ids=lambda options: next(iter(options)),
)
def test_an_option_that_is_not_text_is_named(device, options):
    with pytest.raises(kl.ArgumentError, match=next(iter(options))):
        device.kernel(SAXPY, **options)


@pytest.mark.parametrize(
    "dtype",
    [{"size": 4, "fields": [["a", 2**64, "float32", []]]}, {"size": 2**64, "fields": []}, "(,f4"],
    ids=["offset", "size", "syntax"],
)
def test_a_pickled_dtype_that_numpy_refuses_is_damage(device, dtype):
    load, (version, state) = device.zeros(1).__reduce_ex__(4)
    with pytest.raises(kl.ArgumentError, match="damaged"):
        load(version, state | {"dtype": dtype})
