"""Gathers a model's tensors from the files over which they are spread."""

from pathlib import Path
from typing import Any

import gguf
import safetensors

from files import Files
from refusals import ModelError, require

SINGLE, INDEX = "model.safetensors", "model.safetensors.index.json"


def safetensors_files(files: Files) -> dict[str, Any]:
    """The open file that holds each tensor. A folder may have leftovers of an earlier save."""
    index: dict[str, str] = {}
    if files.has(SINGLE):
        shards = {SINGLE}
    elif files.has(INDEX):
        index = files.json(INDEX)["weight_map"]
        shards = set(index.values())
    else:
        shards = {path.name for path in files.folder.glob("model*.safetensors")}
    if not shards:
        raise files.lacks(f"{SINGLE} or {INDEX}")
    found = {}
    for shard in sorted(shards):
        file = safetensors.safe_open(files.path(shard), "numpy")
        for name in file.keys():  # noqa: SIM118
            if index.get(name, shard) == shard:
                if name in found:
                    raise ModelError(f"Several files hold {name}, and no {INDEX} chooses one.")
                found[name] = file
    if lacking := min(index.keys() - found.keys(), default=None):
        raise ModelError(f"{index[lacking]} lacks the tensor {lacking}, which {INDEX} puts there.")
    return found


def gguf_tensors(path: Path, first: gguf.GGUFReader) -> list[gguf.ReaderTensor]:
    """Of a whole file, or of all the parts of a split one."""

    def split(reader: gguf.GGUFReader, key: str) -> int:
        field = reader.get_field(f"split.{key}")
        return field.contents() if field else 0

    require(first.byte_order == "I", "A GGUF file in another byte order than this machine's")
    count, tensors = split(first, "count"), list(first.tensors)
    if count < 2:
        return tensors
    endings = [f"-{number + 1:05}-of-{count:05}.gguf" for number in range(count)]
    if split(first, "no") or not path.name.endswith(endings[0]):
        raise ModelError(f"{path.name} is part of a split model. Name the first, *{endings[0]}.")
    for number, ending in enumerate(endings[1:], 1):
        name = path.name.removesuffix(endings[0]) + ending
        part = gguf.GGUFReader(Files(path.parent).path(name))
        if (split(part, "no"), split(part, "count")) != (number, count):
            raise ModelError(f"{name} is not part {number + 1} of {count}.")
        tensors += part.tensors
    if not len(tensors) == len({t.name for t in tensors}) == split(first, "tensors.count"):
        raise ModelError(f"The parts of {path.name} do not hold each of its tensors once.")
    return tensors
