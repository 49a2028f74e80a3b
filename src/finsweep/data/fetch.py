"""Finding published files: in `data_dir`, else in the download cache, else at their home."""

import os
import shutil
import sys
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path, PurePosixPath
from urllib.parse import quote
from zipfile import BadZipFile, ZipFile

from finsweep.errors import Unavailable, UserError

TIMEOUT = 10
"""Seconds of silence after which a host counts as out of reach."""


@dataclass(frozen=True)
class GitHub:
    repo: str
    revision: str
    path: str
    """A file, or a zip archive that holds the files."""

    def __str__(self) -> str:
        return f"https://github.com/{self.repo}/blob/{self.revision}/{quote(self.path)}"

    def download(self, patterns: tuple[str, ...], folder: Path) -> None:
        from http.client import HTTPException
        from urllib.request import urlopen

        host = os.environ.get("FINSWEEP_GITHUB_URL", "https://raw.githubusercontent.com")
        url = f"{host}/{self.repo}/{self.revision}/{quote(self.path)}"
        file = folder / PurePosixPath(self.path).name
        try:
            with urlopen(url, timeout=TIMEOUT) as reply, file.open("wb") as out:
                print(f"Downloading {self}", file=sys.stderr)
                shutil.copyfileobj(reply, out)
                if reply.length:
                    raise Unavailable("the download broke off")
            if file.suffix == ".zip":
                with ZipFile(file) as archive:
                    archive.extractall(folder, [name for name in archive.namelist() if _fits(name, patterns)])
                file.unlink()
        except (OSError, HTTPException, BadZipFile) as error:
            raise Unavailable(f"the download failed ({error})") from error


@dataclass(frozen=True)
class Hub:
    """A data set on the Hugging Face Hub."""

    repo: str
    revision: str = "main"
    gated: bool = False

    def __str__(self) -> str:
        return f"https://huggingface.co/datasets/{self.repo}"

    def download(self, patterns: tuple[str, ...], folder: Path) -> None:
        from huggingface_hub import HfApi, get_token
        from huggingface_hub.errors import GatedRepoError

        gated = "it is gated: accept its terms on its page, then run `hf auth login`"
        if self.gated and not get_token():
            raise Unavailable(gated)
        api = HfApi(endpoint=os.environ.get("HF_ENDPOINT"))
        try:
            info = api.dataset_info(self.repo, revision=self.revision, timeout=TIMEOUT)
            for name in (file.rfilename for file in info.siblings or ()):
                if _fits(name, patterns):
                    api.hf_hub_download(
                        self.repo, name, repo_type="dataset", revision=info.sha, local_dir=folder
                    )
        except GatedRepoError as error:
            raise Unavailable(gated) from error
        except Exception as error:  # the hub's errors share no base, and vary with its HTTP library
            raise Unavailable(f"the download failed ({type(error).__name__})") from error


@dataclass(frozen=True)
class Published:
    """The files of one split."""

    folder: str
    """The data set's folder under `data_dir`. If that exists, nothing of the set is downloaded."""
    patterns: tuple[str, ...]
    """File names, with wildcards, at any depth."""
    home: GitHub | Hub | None
    hint: str = ""

    def locate(self, data_dir: Path | None) -> list[Path]:
        root = None if data_dir is None else Path(data_dir).expanduser()
        if root is not None and not root.is_dir():
            raise UserError(f"data_dir is not a folder: {root}")
        try:
            if root is not None and (root / self.folder).is_dir():
                return _find(root / self.folder, self.patterns)
            return self._cached()
        except Unavailable as error:
            origin = f"get it from {self.home} and put it" if self.home else "put it"
            place = (root or Path("<data_dir>")) / self.folder
            raise Unavailable(
                f"{self.folder} ({' or '.join(self.patterns)}) is not available: {error}. "
                f"To use a local copy, {origin} in {place}. {self.hint}".rstrip()
            ) from error

    def _cached(self) -> list[Path]:
        """Files appear in the cache all together, by a rename, and are never fetched again."""
        if self.home is None:
            raise Unavailable("it has no public home")
        from filelock import FileLock
        from huggingface_hub import constants

        files = quote(" ".join(self.patterns), safe="")
        folder = Path(constants.HF_HOME, "finsweep", self.home.repo, self.home.revision, files)
        if not folder.is_dir():
            if constants.HF_HUB_OFFLINE:
                raise Unavailable("HF_HUB_OFFLINE is set")
            partial = folder.with_name(f"{files}.partial")
            folder.parent.mkdir(parents=True, exist_ok=True)
            with FileLock(folder.with_name(f"{files}.lock")):
                if not folder.is_dir():
                    shutil.rmtree(partial, ignore_errors=True)
                    partial.mkdir()
                    self.home.download(self.patterns, partial)
                    _find(partial, self.patterns)
                    partial.rename(folder)
        return _find(folder, self.patterns)


def _fits(path: str, patterns: tuple[str, ...]) -> bool:
    name = PurePosixPath(path).name
    return not name.startswith(".") and any(fnmatchcase(name, pattern) for pattern in patterns)


def _find(folder: Path, patterns: tuple[str, ...]) -> list[Path]:
    """The matching files nearest to the top of `folder`, so that a clone of the home works as it is."""
    level = [folder]
    while level := sorted(
        path for parent in level if parent.is_dir() for path in parent.iterdir() if path.name[0] != "."
    ):
        if found := [path for path in level if path.is_file() and _fits(path.name, patterns)]:
            return found
    raise Unavailable("there is no such file")
