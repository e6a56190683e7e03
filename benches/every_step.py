"""Rows on SQL over the writes and steps of a billion steps, none of which are stored."""

import os
import random
from collections.abc import Iterator

from measure import PROJECT, Bench, Cost, Row, agree, faster, memory, program, within
from stories import BILLION_STEP_TURNS, record, route

# A smaller share of a billion steps, to try the section.
SCALE = float(os.environ.get("TRACEDB_BENCH_SCALE", "1"))
RARE_WRITES = 10
ROUNDS = 15_000


def sql(bench: Bench, db: str, query: str) -> Cost:
    return bench.peak([bench.tracedb, "--db", db, "sql", "--json", query])


def least(bench: Bench, db: str, query: str) -> Cost:
    return bench.best(lambda: sql(bench, db, query))[0]


def with_rare_writes(bench: Bench, db: str, run: str, variable: str) -> str:
    """A fork that pokes a variable, which the program leaves alone, in ten intervals."""
    steps = bench.steps(db, run)
    for poke in range(1, RARE_WRITES + 1):
        at = str(steps // (RARE_WRITES + 1) * poke)
        name = f"poked-{poke}"
        bench.ask(db, "fork", run, "--at", at, "--set", f"{variable}={poke}", "--name", name)
        run = name
    return run


def questions(
    bench: Bench, db: str, run: str, title: str, recording: Cost, rare: str
) -> Iterator[Row]:
    steps = bench.steps(db, run)
    title = f"{title}, {steps / 1e6:,.0f} million steps"

    writes = least(bench, db, rare)
    # A story's restart writes 0 again.
    poked = [row["new"] for row in writes.json() if row["new"]]
    agree("the rare writes", poked, [*range(1, RARE_WRITES + 1)])
    work = f"{title}: the writes to a variable of ten intervals"
    yield faster(work, writes.cpu, "recording it", recording.cpu, 20)

    starts = random.Random(6).sample(range(steps - 1000), 10)
    listing = f"select * from steps where run = '{run}' and step > {{}} limit 1000"
    listed = [least(bench, db, listing.format(start)) for start in starts]
    agree("the last steps", [it.json()[-1]["step"] for it in listed], [it + 1000 for it in starts])
    slowest = max(cost.cpu for cost in listed)
    work = "The same: 1,000 rows of `steps`, the slowest of ten places"
    yield faster(work, slowest, "recording it", recording.cpu, 200)

    count = sql(bench, db, f"select count(*) as n from writes where run = '{run}'")
    found = count.json()[0]["n"]
    yield within(f"The same: count {found:,} writes", count.cpu, "recording it", recording.cpu, 3)
    cores = len(os.sched_getaffinity(0))
    yield faster(f"The same, wall, on {cores} cores", count.wall, "its CPU", count.cpu, None)
    yield memory("The same", max(count, writes, *listed, key=lambda cost: cost.megabytes), 300)


def story(bench: Bench) -> Iterator[Row]:
    script = route(bench, int(BILLION_STEP_TURNS * SCALE))
    recording = record(bench, "every.db", script)
    # The header's last bytes, which Zork I neither reads nor writes.
    poked = with_rare_writes(bench, "every.db", "zork", "u8[0x3f]")
    rare = f"select * from writes where run = '{poked}' and address = 0x3f"
    yield from questions(bench, "every.db", "zork", "Zork I", recording, rare)


def dos(bench: Bench) -> Iterator[Row]:
    """`bench.asm` ten times over, with a poke before each. It writes in every fifth step."""
    rounds = max(1, int(ROUNDS * SCALE))
    source = PROJECT / "benches/bench.asm"
    bench.once([program("nasm"), "-f", "bin", f"-DROUNDS={rounds}", source, "-o", "BENCH.COM"])
    (bench.folder / "TEN.BAT").write_text("@echo off\n" + "bench\n" * RARE_WRITES)
    pokes = [
        f"poke u8[0x80000] {poke}\nwait {6688 * rounds} steps\n"
        for poke in range(1, RARE_WRITES + 1)
    ]
    (bench.folder / "ten.script").write_text("".join(pokes))
    flags = ["--input", "ten.script", "--limit", "2000000000", "--name", "run"]
    recording = bench.store("every.db", "record", "dos", "TEN.BAT", *flags)
    rare = "select * from writes where run = 'run' and address = 0x80000"
    yield from questions(bench, "every.db", "run", "`bench.asm`", recording, rare)


def rows(bench: Bench) -> Iterator[Row]:
    yield from story(bench)
    yield from dos(bench)
