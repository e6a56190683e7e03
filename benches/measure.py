"""Run commands, measure them, and collect the rows of the benchmark's table."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

PROJECT = Path(__file__).resolve().parent.parent
Command = Sequence[str | Path]


class LeftOutError(Exception):
    """A peer or an input is not on this machine."""


@dataclass(frozen=True)
class Cost:
    """One command: user plus system seconds of it and its children, wall seconds, peak memory."""

    cpu: float
    wall: float
    megabytes: float
    stdout: bytes

    def json(self) -> Any:
        return json.loads(self.stdout)


@dataclass(frozen=True)
class Row:
    work: str
    ours: str
    peer: str = ""
    ratio: str = ""
    target: str = ""
    is_met: bool | None = None

    def markdown(self) -> str:
        verdict = {True: "yes", False: "**no**", None: ""}[self.is_met]
        return f"| {self.work} | {self.ours} | {self.peer} | {self.ratio} | {self.target} | {verdict} |"


HEADER = "| Work | tracedb | Peer | Ratio | Target | Met |\n|---|---|---|---|---|---|"


def seconds(value: float) -> str:
    for unit, scale in (("s", 1), ("ms", 1e3)):
        if value * scale >= 1:
            return f"{value * scale:.3g} {unit}"
    return f"{value * 1e6:.3g} µs"


def faster(work: str, ours: float, peer_name: str, peer: float, target: float | None) -> Row:
    """A row whose ratio is how many times as fast tracedb is."""
    ratio = peer / ours
    figures = (seconds(ours), f"{peer_name} {seconds(peer)}", f"{times(ratio)} as fast")
    if target is None:
        return Row(work, *figures)
    return Row(work, *figures, f"at least {target:g}×", ratio >= target)


def within(work: str, ours: float, peer_name: str, peer: float, target: float | None) -> Row:
    """A row whose ratio is how many times as long tracedb takes."""
    ratio = ours / peer
    figures = (seconds(ours), f"{peer_name} {seconds(peer)}", f"{times(ratio)} as long")
    if target is None:
        return Row(work, *figures)
    return Row(work, *figures, f"at most {target:g}×", ratio <= target)


def memory(work: str, cost: Cost, target: int) -> Row:
    ours = f"{cost.megabytes:.0f} MB"
    return Row(f"{work}: peak memory", ours, "", "", f"under {target} MB", cost.megabytes < target)


def times(ratio: float) -> str:
    return f"{ratio:,.0f}×" if ratio >= 100 else f"{ratio:.3g}×"


def agree(what: str, ours: object, theirs: object) -> None:
    if ours != theirs:
        sys.exit(f"{what}: tracedb says {ours!r:.200}, and its peer {theirs!r:.200}")


def program(name: str) -> str:
    # Debian keeps dfrotz among the games.
    found = shutil.which(name, path=os.environ["PATH"] + ":/usr/games")
    if found is None:
        raise LeftOutError(f"no {name}")
    return found


def data(variable: str, name: str) -> Path:
    path = Path(os.environ.get(variable, f"${variable}"), name).absolute()
    if not path.exists():
        raise LeftOutError(f"no {name} in ${variable}")
    return path


@dataclass
class Bench:
    """The binaries under test, and a scratch folder in which every command runs."""

    tracedb: Path
    warm: Path
    folder: Path
    repeats: int
    snapshots: Path | None = None

    def once(self, command: Command, stdin: Path | None = None, code: int = 0) -> Cost:
        with (
            open(stdin or os.devnull, "rb") as source,
            tempfile.TemporaryFile() as out,
            tempfile.TemporaryFile() as errors,
        ):
            start = time.perf_counter()
            child = subprocess.Popen(
                command, stdin=source, stdout=out, stderr=errors, cwd=self.folder
            )
            _, status, usage = os.wait4(child.pid, 0)
            wall = time.perf_counter() - start
            child.returncode = os.waitstatus_to_exitcode(status)
            out.seek(0)
            errors.seek(0)
            if child.returncode != code:
                sys.exit(f"{command} ended with {child.returncode}:\n{errors.read().decode()}")
            return Cost(usage.ru_utime + usage.ru_stime, wall, 0, out.read())

    def peak(self, command: Command, code: int = 0) -> Cost:
        """One run under GNU time. A child of Python starts with Python's own peak memory."""
        report = self.folder / "peak.txt"
        cost = self.once([program("time"), "-q", "-f", "%M", "-o", report, *command], code=code)
        return Cost(cost.cpu, cost.wall, int(report.read_text()) / 1024, cost.stdout)

    def best(self, *runs: Callable[[], Cost]) -> list[Cost]:
        """The least CPU of each. They take turns, so that a busy moment hits them alike."""
        rounds = [[run() for run in runs] for _ in range(self.repeats)]
        return [min(costs, key=lambda cost: cost.cpu) for costs in zip(*rounds, strict=True)]

    def ask(self, db: str, *words: str | Path, code: int = 0) -> Cost:
        return self.once([self.tracedb, "--db", db, *words], code=code)

    def store(self, db: str, *words: str | Path) -> Cost:
        """A command that makes `db` afresh."""
        for file in self.folder.glob(f"{db}*"):
            file.unlink()
        return self.peak([self.tracedb, "--db", db, *words])

    def size(self, name: str) -> int:
        return (self.folder / name).stat().st_size

    def steps(self, db: str, run: str) -> int:
        return int(self.ask(db, "show", run, "--json").json()["steps"])

    def ask_warm(self, question: str, db: str, run: str, signal: str, steps: list[int]) -> Any:
        """The mean seconds of `get` or `why` in one process, and the answers."""
        return self.once([self.warm, question, db, run, signal, *map(str, steps)]).json()


Section = Callable[[Bench], Iterator[Row]]
