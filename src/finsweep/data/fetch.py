"""Finding a published file: in `data_dir`, else in the download cache, else at its home."""

from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Published:
    local: str

    def locate(self, data_dir: Path | None) -> list[Path]:
        return sorted(Path(data_dir or ".").glob(self.local))
