"""Rows on Zork I: recording, replay in a long run, suites, and stores of many runs."""

import os
import random
import re
import shutil
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from gen_bench import ROUTE, commands
from measure import Bench, Cost, Row, agree, data, faster, memory, program, seconds, times, within

TURNS = 74_000
# The route takes about 1,785 steps a turn.
BILLION_STEP_TURNS = 562_000
CASES = 801
MANY_RUNS = 10_000
DFROTZ_FLAGS = ["-m", "-p", "-q", "-w", "80", "-s", "1"]


def zork() -> Path:
    return data("TRACEDB_CORPUS", "zmachine/zork1.z3")


def route(bench: Bench, turns: int) -> Path:
    path = bench.folder / f"route-{turns}.txt"
    path.write_text("\n".join(commands("route", turns)) + "\n")
    return path


def record(bench: Bench, db: str, script: Path, *flags: str) -> Cost:
    return bench.store(
        db, "record", "zmachine", zork(), "--input", script, "--name", "zork", *flags
    )


def without_layout(text: bytes) -> bytes:
    # dfrotz 2.55 prints the status row after the prompt.
    return re.sub(rb"\s", b"", re.sub(rb"[^>\n]*Score: -?\d+ +Moves: \d+", b"", text))


def rows(bench: Bench) -> Iterator[Row]:
    script = route(bench, TURNS)
    ours, theirs = bench.best(
        lambda: record(bench, "zork.db", script),
        lambda: bench.once([program("dfrotz"), *DFROTZ_FLAGS, zork()], stdin=script),
    )
    transcript = bench.ask("zork.db", "transcript", "zork", "--raw").stdout
    agree("Zork's text", without_layout(transcript), without_layout(theirs.stdout))
    yield faster("Record 74,000 turns of Zork I", ours.cpu, "dfrotz plays them in", theirs.cpu, 5)
    yield memory("The same", ours, 200)
    yield Row("The same: bytes a turn", f"{bench.size('zork.db') / TURNS:.0f}")
    full = record(bench, "full.db", script, "--depth", "full")
    yield within("Record them at `full`", full.cpu, "dfrotz plays them in", theirs.cpu, None)
    yield Row(
        "The same: bytes a step", f"{bench.size('full.db') / bench.steps('full.db', 'zork'):.2f}"
    )


def long_run(bench: Bench) -> Iterator[Row]:
    recording = record(bench, "billion.db", route(bench, BILLION_STEP_TURNS))
    steps = random.Random(3).sample(range(bench.steps("billion.db", "zork")), 400)
    # The ticks left on the lantern's timer.
    for question in ("get", "why"):
        answer = bench.ask_warm(question, "billion.db", "zork", "i16[0x2446]", steps)
        work = f"`{question}` of what is not stored, in a billion steps, warm"
        yield faster(work, answer["seconds"], "recording it", recording.cpu, 1000)


def suite(bench: Bench) -> Iterator[Row]:
    dfrotz = [program("dfrotz"), *DFROTZ_FLAGS, str(zork())]
    lines, cases = ROUTE.read_text().splitlines(), bench.folder / "cases"
    opening = bench.folder / "opening.txt"
    opening.write_text("\n".join(lines[:120]) + "\n")
    flags = ["--route", opening, "--count", str(CASES), "--turns", "40", "--keep-all", "-o", cases]
    bench.ask("unused.db", "cases", zork(), *map(str, flags))
    sides = {"original": ["zmachine", str(zork())], "remake": ["process", "--", *dfrotz]}

    def write_suite() -> None:
        tables = [f"[{side}]\nrecord = {words!r}\n" for side, words in sides.items()]
        (bench.folder / "suite.toml").write_text("".join(tables) + "[sets]\nall = 'cases/*.txt'\n")

    write_suite()

    def dfrotz_alone() -> Cost:
        start = time.perf_counter()
        with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
            costs = list(pool.map(lambda case: bench.once(dfrotz, stdin=case), cases.iterdir()))
        return Cost(sum(cost.cpu for cost in costs), time.perf_counter() - start, 0, b"")

    ours, theirs = bench.best(lambda: bench.store("suite.db", "verify", "suite.toml"), dfrotz_alone)
    turns = sum(len(case.read_text().splitlines()) for case in cases.iterdir())
    yield within(
        f"Verify {CASES} cases ({turns:,} turns), wall", ours.wall, "dfrotz alone", theirs.wall, 2
    )
    yield memory("The same", ours, 500)
    bench.ask("suite.db", "seal", "-o", "suite.zip")
    audit = bench.peak([bench.tracedb, "audit", "suite.zip"])
    yield within("Audit their bundle, wall", audit.wall, "verify", ours.wall, 1)

    def verify_edited() -> Cost:
        # Each time it is another remake, which plays as the first did.
        sides["remake"].insert(3, "-q")
        write_suite()
        return bench.ask("suite.db", "verify", "suite.toml")

    ours, theirs = bench.best(verify_edited, dfrotz_alone)
    work = "Verify them after an edit of only the remake, wall"
    yield within(work, ours.wall, "dfrotz alone", theirs.wall, 1.6)


def growth(bench: Bench) -> Iterator[Row]:
    long_script, script = route(bench, TURNS * 10), route(bench, TURNS)
    long, short = bench.best(
        lambda: record(bench, "long.db", long_script), lambda: record(bench, "short.db", script)
    )
    yield within("Record at ten times the turns", long.cpu, "74,000 turns", short.cpu, 11)
    yield memory("The same", long, 200)
    yield from many_runs(bench)
    yield from forks(bench)


def many_runs(bench: Bench) -> Iterator[Row]:
    # A suite of our machine against itself is the quick way to 10,000 runs.
    lines, generator = ROUTE.read_text().splitlines(), random.Random(4)
    (bench.folder / "many").mkdir()
    for case in range(MANY_RUNS // 2 - 1):
        (bench.folder / f"many/{case}.txt").write_text("\n".join(generator.sample(lines, 8)) + "\n")
    side = f"record = {['zmachine', str(zork())]!r}\n"
    (bench.folder / "many.toml").write_text(
        f"[original]\n{side}[remake]\n{side}[sets]\nall = 'many/*.txt'\n"
    )
    bench.store("many.db", "verify", "many.toml")
    for db in ("many.db", "two.db"):
        for name in ("left", "right"):
            bench.ask(db, "record", "zmachine", zork(), "--input", ROUTE, "--name", name)
    for words in (["get", "left", "score", "--at", "turn:200"], ["diff", "left", "right"]):
        many, two = (
            min(bench.ask(db, *words).cpu for _ in range(30)) for db in ("many.db", "two.db")
        )
        yield within(f"`{words[0]}` in a store of 10,000 runs", many, "of two", two, 1.5)
    yield Row("`runs` lists the 10,000", seconds(bench.ask("many.db", "runs").cpu))
    yield from exports(bench)


def exports(bench: Bench) -> Iterator[Row]:
    folder, store = bench.folder / "exported", bench.size("many.db")

    def export(*flags: str) -> Cost:
        shutil.rmtree(folder, ignore_errors=True)
        return bench.ask("many.db", "export", folder, *flags)

    # A folder for each run takes twelve blocks of the disk, so only packs can be small.
    for flags, size_max in ([], None), (["--pack"], 3):
        ours, check = bench.best(partial(export, *flags), partial(bench.ask, "many.db", "check"))
        work = f"`{' '.join(['export', *flags])}` of the 10,000"
        yield within(work, ours.cpu, "`check`", check.cpu, 5)
        size = sum(path.stat().st_blocks * 512 for path in folder.rglob("*"))
        on_disk, peer = f"{size / 1e6:.0f} MB", f"the store {store / 1e6:.0f} MB"
        ratio = f"{times(size / store)} as large"
        target = f"at most {size_max}×" if size_max else ""
        is_met = size <= size_max * store if size_max else None
        yield Row("The same, on disk", on_disk, peer, ratio, target, is_met)


def forks(bench: Bench) -> Iterator[Row]:
    record(bench, "forks.db", route(bench, 3700))
    before, generator = bench.size("forks.db"), random.Random(5)
    (bench.folder / "rest.txt").write_text("look\ninventory\nwait\n")
    cpu = 0.0
    for fork in range(1000):
        at = f"turn:{generator.randrange(1, 3700)}"
        cpu += bench.ask(
            "forks.db", "fork", "zork", "--at", at, "--name", str(fork), "--input", "rest.txt"
        ).cpu
    each = f"{(bench.size('forks.db') - before) / 1000 / 1000:.1f} kB and {seconds(cpu / 1000)}"
    yield Row(
        "Each of 1,000 forks of 3,700 turns, three turns long",
        each,
        f"the parent {before / 1000:.0f} kB",
    )
