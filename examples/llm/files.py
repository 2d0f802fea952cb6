"""Finds a model's files by name, in a folder or on the hub. A mirror may serve no listings."""

import dataclasses
import json
from pathlib import Path
from typing import Any

import huggingface_hub as hub

from refusals import ModelError


@dataclasses.dataclass
class Files:
    folder: Path
    repository: str | None = None
    """Where on the hub to ask for a file that the folder lacks."""
    trouble: str = ""
    """Why the hub cannot be asked, if the folder is its cache."""

    def lacks(self, name: str) -> ModelError:
        return ModelError(f"{self.repository or self.folder} has no file {name}.{self.trouble}")

    def has(self, name: str) -> bool:
        path = self.folder / name
        if self.repository and not path.exists():
            try:
                if served(self.repository, name) and download(self.repository, name) != path:
                    raise OSError("the model changed meanwhile. Try again.")
            except Exception as error:  # The hub's HTTP client has errors of its own.
                raise ModelError(f"Cannot download {name} of {self.repository}: {error}") from error
        # A link that leads nowhere is a damaged file, not an absent one.
        return path.exists() or path.is_symlink()

    def path(self, name: str) -> Path:
        if Path(name).is_absolute() or ".." in Path(name).parts or not self.has(name):
            raise self.lacks(name)
        return self.folder / name

    def json(self, name: str, optional: bool = False) -> dict[str, Any]:
        if optional and not self.has(name):
            return {}
        try:
            return {**json.loads(self.path(name).read_bytes())}
        except (ValueError, TypeError) as error:
            raise ModelError(f"{name} is cut off, damaged or not a model's ({error}).") from error


def download(repository: str, name: str) -> Path:
    return Path(hub.hf_hub_download(repository, name))


def served(repository: str, name: str) -> bool:
    """Only a 404 shows that there is no such file. Any other failure is raised."""
    try:
        hub.get_hf_file_metadata(hub.hf_hub_url(repository, name))
    except hub.errors.HfHubHTTPError as error:
        if error.response.status_code != 404:
            raise
        return False
    return True


def on_hub(repository: str) -> Files:
    """Out of the hub's reach, the cache is a folder like any other.

    Ask for the weights last, so that a download that broke off cannot pass for a whole model.
    """
    try:
        folder = download(repository, "config.json").parent
    except Exception as error:
        cause = error.__cause__ or error
        raise ModelError(f"Cannot download config.json of {repository}: {cause}") from error
    try:
        return Files(folder, repository if served(repository, "config.json") else None)
    except Exception as error:
        return Files(folder, trouble=f" The hub is out of reach: {error}")
