"""Rows on `explore`: its speed against recording's, and its reach against that of `cases`."""

import shutil
from collections.abc import Iterator
from pathlib import Path

from measure import PROJECT, Bench, Row, memory, times
from stories import TURNS, route, zork

STORY_STEPS = 1_000_000_000
GAME_STEPS = 3_000_000_000
REACH_TIME = "2m"
REACH_CASES = 10_000


def speed(
    bench: Bench, work: str, record: list[str | Path], inputs: list[Path], steps: int
) -> Iterator[Row]:
    """Steps in a second of CPU. `inputs` are a long one to record, and a trivial one to start from."""
    long, trivial = inputs
    (recording,) = bench.best(
        lambda: bench.store("explore.db", *record, "--input", long, "--name", "long")
    )
    recorded = bench.steps("explore.db", "long") / recording.cpu
    bench.ask("explore.db", *record, "--input", trivial, "--name", "start")
    shutil.rmtree(bench.folder / "found", ignore_errors=True)
    words = ["explore", "start", "-o", "found", "--steps", str(steps), "--json"]
    cost = bench.peak([bench.tracedb, "--db", "explore.db", *words])
    explored = cost.json()["steps"] / cost.cpu
    ours, peer = f"{explored / 1e6:.0f} million steps a second", f"recording {recorded / 1e6:.0f}"
    ratio = explored / recorded
    yield Row(
        f"Explore {work}", ours, peer, f"{times(ratio)} as fast", "at least 0.5×", ratio >= 0.5
    )
    yield memory("The same", cost, 300)


def rows(bench: Bench) -> Iterator[Row]:
    empty = bench.folder / "empty.txt"
    empty.write_text("")
    story: list[str | Path] = ["record", "zmachine", zork()]
    yield from speed(bench, "Zork I", story, [route(bench, TURNS), empty], STORY_STEPS)

    rain = PROJECT / "examples/rain"
    trivial = bench.folder / "trivial.movie"
    trivial.write_text("2 end\n")
    game: list[str | Path] = ["record", "dos", rain / "RAIN.COM", "--symbols", rain / "rain.toml"]
    game += ["--tick", "main_loop"]
    yield from speed(bench, "`RAIN.COM`", game, [rain / "movies/walls.movie", trivial], GAME_STEPS)


def reach(bench: Bench) -> Iterator[Row]:
    (bench.folder / "empty.txt").write_text("")
    bench.store("reach.db", "record", "zmachine", zork(), "--input", "empty.txt", "--name", "start")
    words = ["explore", "start", "-o", "reach", "--time-limit", REACH_TIME, "--json"]
    ours = bench.ask("reach.db", *words).json()["ways"]
    words = ["--count", str(REACH_CASES), "--keep-all", "-o", "reach-cases", "--json"]
    ways = bench.ask("reach.db", "cases", zork(), *words).json()["after"]["branch_ways"]
    theirs = ways["reached"]
    work = f"Of Zork I's {ways['total']:,} ways of branches, those that {REACH_TIME} of `explore` reach"
    peer = f"{REACH_CASES:,} cases of `cases` {theirs:,}"
    yield Row(work, f"{ours:,}", peer, f"{times(ours / theirs)} as many", "more", ours > theirs)
