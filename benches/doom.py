"""Rows on the 386: DOOM's first demo against DOSBox."""

import re
import shutil
import zipfile
from collections.abc import Iterator

from dos import dosbox
from measure import Bench, Cost, Row, agree, data, faster, memory, within

ARGUMENTS = "-nosound -nomouse -nojoy -timedemo demo1"
GAMETIC = "i32[le:3:2B3BC]"
STORE_MEGABYTES_MAX = 150


def gametics(output: bytes) -> list[bytes]:
    return re.findall(rb"timed (\d+) gametics", output)


def rows(bench: Bench) -> Iterator[Row]:
    shutil.copy(data("TRACEDB_CORPUS", "dos32/doom/DOOM.EXE"), bench.folder)
    with zipfile.ZipFile(data("TRACEDB_CORPUS", "dos32/doom/wad.zip")) as archive:
        archive.extract("DOOM1.WAD", bench.folder)
    record = ["record", "dos", "DOOM.EXE", "--name", "run", "--", *ARGUMENTS.split()]

    def peer(core: str) -> Cost:
        return dosbox(bench, core, f"DOOM {ARGUMENTS}", 400_000)

    ours, normal, dynamic = bench.best(
        lambda: bench.store("doom.db", *record), lambda: peer("normal"), lambda: peer("dynamic")
    )
    printed = bench.ask("doom.db", "transcript", "run", "--raw").stdout
    for output in (printed, normal.stdout, dynamic.stdout):
        agree("the demo's length", gametics(output), [b"5026"])
    yield faster("Record DOOM's demo1", ours.cpu, "DOSBox's normal core", normal.cpu, 1.5)
    yield faster("The same", ours.cpu, "DOSBox's dynamic core", dynamic.cpu, 1)
    yield memory("The same", ours, 400)
    size = bench.size("doom.db") / 1e6
    target = f"under {STORE_MEGABYTES_MAX} MB"
    yield Row("The same: its store", f"{size:.0f} MB", "", "", target, size < STORE_MEGABYTES_MAX)

    steps = bench.steps("doom.db", "run")
    places = [str(steps * eighth // 8 - 1) for eighth in range(1, 9)]
    costs = [bench.ask("doom.db", "get", "run", GAMETIC, "--at", place) for place in places]
    slowest = max(cost.cpu for cost in costs)
    yield within(
        "`get` of an unstored value in it, worst of 8", slowest, "recording", ours.cpu, 0.01
    )
