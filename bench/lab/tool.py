"""The real pgreshard command line."""

import json
import os
import time
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from .postgres import OWNER, Database
from .results import Sample
from .system import ROOT, Word, run

BINARY = Path(os.environ.get("PGRESHARD_BINARY", ROOT / "build" / "pgreshard")).resolve()
CONFIG_FILE = "pgreshard.yaml"


@dataclass(frozen=True)
class Tool:
    """Runs in `directory`, where its pgreshard.yaml is."""
    directory: Path

    def configure(self, shards: Mapping[str, Database], rest: str, shard_keys: str = "") -> str:
        """`shard_keys` is appended to each shard's entry, as in ", weight: 2"."""
        entries = (f'  {name}: {{url: "{shard.url(OWNER)}"{shard_keys}}}\n'
                   for name, shard in shards.items())
        text = f"shards:\n{''.join(entries)}{rest}"
        (self.directory / CONFIG_FILE).write_text(text)
        return text

    def run(self, *words: Word, environment: Mapping[str, str] = {}, code: int = 0,
            show: bool = False) -> str:
        return run(BINARY, "-c", CONFIG_FILE, *words, directory=self.directory,
                   environment=environment, code=code, show=show)

    def json(self, *words: Word) -> Any:
        return json.loads(self.run(*words, "--json"))

    def timed(self, *words: Word, code: int = 0) -> Sample:
        """The seconds from start to exit, and the peak of resident memory."""
        peak = self.directory / "peak-kilobytes"
        began = time.monotonic()
        run("time", "--quiet", "--format=%M", "--output", peak, BINARY, "-c", CONFIG_FILE, *words,
            directory=self.directory, code=code)
        return Sample(time.monotonic() - began, int(peak.read_text()) / 1024)
