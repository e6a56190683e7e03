"""Snapshots of a machine with 64 MiB, of which 100 kB change from one to the next."""

from collections.abc import Iterator

from measure import Bench, LeftOutError, Row, faster, memory, seconds, within

COUNT = 10_000


def rows(bench: Bench) -> Iterator[Row]:
    if bench.snapshots is None:
        raise LeftOutError("no binary of benches/snapshots.rs")
    cost = bench.peak([bench.snapshots, "snapshots.db", str(COUNT)])
    times = cost.json()
    stored = bench.size("snapshots.db") / COUNT
    for file in bench.folder.glob("snapshots.db*"):
        file.unlink()
    work = "64 MiB machine"
    yield faster(f"{work}: a snapshot", times["snapshot"], "a full copy", times["full_copy"], 20)
    each = f"{seconds(times['recorded'])}, {stored / 1000:.0f} kB"
    yield Row(f"{work}: each of {COUNT:,} snapshots, run and stored", each)
    yield memory(f"{work}: {COUNT:,} snapshots", cost, 300)
    late, early = times["late_seek"], times["early_seek"]
    yield within(f"{work}: a seek at snapshot {COUNT:,}", late, "at snapshot 50", early, 2)
