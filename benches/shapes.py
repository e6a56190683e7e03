"""Rows on shapes of work that could grow faster than the job: joins, and many signals, fields or frames."""

import json
import random
import sqlite3
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from functools import partial
from typing import Any

from measure import Bench, Cost, Row, agree, data, memory, seconds, within

JOINED_STEPS = 1_000_000
RISING_STEPS = 40_000
MANY_SIGNALS = 500_000
# Each shape is also measured at a tenth of this size.
GROWN = 100_000
FIELDS = 1200
FRAMES = 400
SCREEN_STEPS = 500_000
QUIET_SIGNALS = 20_000
SLIPS = 400

Lines = Iterable[dict[str, Any]]


def store_pair(bench: Bench, db: str, lines: Callable[[int], Lines]) -> None:
    """Imports the lines of side 1 as `left`, and those of side 2 as `right`."""
    for side, name in ((1, "left"), (2, "right")):
        with (bench.folder / "shape.jsonl").open("w") as out:
            out.writelines(json.dumps(line) + "\n" for line in lines(side))
        bench.ask(db, "import", "shape.jsonl", "--name", name, "--replace")


def only_value(cost: Cost) -> Any:
    ((value,),) = (row.values() for row in cost.json())
    return value


def sql(bench: Bench) -> Iterator[Row]:
    columns = {}
    for seed, name in enumerate(("left", "right")):
        columns[name] = random.Random(seed).randbytes(JOINED_STEPS)
        (bench.folder / "a.csv").write_text("A\n" + "\n".join(map(str, columns[name])))
        bench.ask("join.db", "import", "a.csv", "--name", name)

    def ask(query: str) -> Cost:
        return bench.ask("join.db", "sql", query, "--json")

    counting = (
        f"with recursive n(i) as (select 0 union all select i + 1 from n limit {RISING_STEPS})"
    )
    rising, bare = bench.best(
        partial(ask, f"{counting} select sum(value_at('left', 'A', i)) from n"),
        partial(ask, f"{counting} select sum(i) from n"),
    )
    agree("a sum of values", only_value(rising), sum(columns["left"][:RISING_STEPS]))
    # A random step costs what every step did before `value_at` kept anything.
    scattered = random.Random(3).sample(range(JOINED_STEPS), 2000)
    each = bench.ask_warm("get", "join.db", "left", "A", scattered)["seconds"]
    work = f"`value_at` for {RISING_STEPS:,} rising steps"
    yield within(work, rising.cpu, "as many lone look-ups", bare.cpu + each * RISING_STEPS, 0.05)

    join = (
        "select count(*) from changes x join changes y on x.step = y.step where x.run = 'left' "
        "and y.run = 'right' and x.signal = 'A' and y.signal = 'A' and x.value = y.value"
    )
    with closing(sqlite3.connect(":memory:")) as plain:
        plain.execute(
            "create table changes (run text, signal text, step integer, value, "
            "primary key (run, signal, step)) without rowid"
        )
        for name, values in columns.items():
            changes = (
                (name, step, value)
                for step, value in enumerate(values)
                if step == 0 or value != values[step - 1]
            )
            plain.executemany("insert into changes values (?, 'A', ?, ?)", changes)

        def join_plainly() -> Cost:
            start = time.process_time()
            (count,) = plain.execute(join).fetchone()
            return Cost(time.process_time() - start, 0, 0, str(count).encode())

        ours, theirs = bench.best(partial(ask, join), join_plainly)
    agree("the rows of a join", only_value(ours), theirs.json())
    work = f"Join two runs' `changes` on `step`, {JOINED_STEPS:,} rows"
    yield within(work, ours.cpu, "SQLite with an index", theirs.cpu, 2)


def entities(count: int, side: int) -> Lines:
    """Each step adds an entity with a signal of its own."""
    values = random.Random(side).randbytes(count)
    return ({"entity": {step: {"x": x}}} for step, x in enumerate(values))


def many_signals(bench: Bench) -> Iterator[Row]:
    store_pair(bench, "entities-pair.db", partial(entities, MANY_SIGNALS))
    diff = [str(bench.tracedb), "--db", "entities-pair.db", "diff", "left", "right"]
    first = bench.peak(diff, code=1)
    yield memory(f"Diff {MANY_SIGNALS:,} signals in {seconds(first.cpu)}", first, 300)
    (every,) = bench.best(partial(bench.peak, [*diff, "--all"], code=1))
    plain = bench.once([*diff, "--all", "--no-resync"], code=1)
    yield within("The same with `--all`", every.cpu, "`--no-resync`", plain.cpu, 5)


def ticking(count: int, side: int) -> Lines:
    """As many ticks as signals, of which one changes."""
    yield {f"s{index}": 0 for index in range(count)}
    for x in random.Random(side).randbytes(count):
        yield {"x": x}
        yield {"event": "tick"}


def unlike_fields(count: int, side: int) -> Lines:
    """Events that have one field in common, and many of their own."""
    own = {f"f{side}_{index}": index for index in range(count // 10)}
    return ({"event": "state", "common": 1, **own} for _ in range(10))


def many_kinds(count: int, side: int) -> Lines:
    return ({"step": step, "event": f"k{step % 100}", "side": side} for step in range(count))


def one_signal(count: int, side: int) -> Lines:
    return ({"x": x} for x in random.Random(side).randbytes(count))


def growth(bench: Bench) -> Iterator[Row]:
    def join(table: str, on: str) -> list[str]:
        tables = f"{table} x join {table} y using ({on})"
        return ["sql", f"select count(*) from {tables} where x.run = 'left' and y.run = 'right'"]

    next_change = (
        "select sum((select y.step from changes y where y.run = 'right' and y.signal = 'x' "
        "and y.step > x.step order by y.step limit 1)) from changes x where x.run = 'left'"
    )
    diff = ["diff", "left", "right"]
    shapes = [
        (
            "`diff --all` by tick",
            "signals and ticks",
            ticking,
            [*diff, "--all", "--align", "tick"],
            1,
        ),
        ("`diff`", "fields with no partner", unlike_fields, diff, 0),
        ("A join of `signals`", "signals", entities, join("signals", "signal"), 0),
        ("A join of `changes`", "signals", entities, join("changes", "signal, step"), 0),
        ("A join of `events`", "events", many_kinds, join("events", "step"), 0),
        ("A subquery for the next change", "changes", one_signal, ["sql", next_change], 0),
    ]
    for work, what, lines, words, code in shapes:
        store_pair(bench, "large.db", partial(lines, GROWN))
        store_pair(bench, "small.db", partial(lines, GROWN // 10))
        large, small = bench.best(
            partial(bench.ask, "large.db", *words, code=code),
            partial(bench.ask, "small.db", *words, code=code),
        )
        yield within(f"{work} at ten times the {what}", large.cpu, "a tenth", small.cpu, 15)
    yield from slips(bench)
    yield from wide_events(bench)
    yield from screens(bench)


def slips(bench: Bench) -> Iterator[Row]:
    """Each slip passes over all signals, so this cost still grows as slips times signals."""

    def lines(signals: int, side: int) -> Lines:
        yield {f"s{index}": 0 for index in range(signals)}
        for step in range(SLIPS * 50):
            yield {"pc": step}
            if side == 2 and step % 50 == 25:
                yield {"pc": -step}

    store_pair(bench, "large.db", partial(lines, QUIET_SIGNALS))
    store_pair(bench, "small.db", partial(lines, QUIET_SIGNALS // 10))
    diff = ["diff", "left", "right", "--all"]
    large, small = bench.best(
        partial(bench.ask, "large.db", *diff, code=1), partial(bench.ask, "small.db", *diff, code=1)
    )
    work = f"`diff --all` of {SLIPS} slips among {QUIET_SIGNALS:,} quiet signals"
    yield within(work, large.cpu, "among a tenth", small.cpu, None)


def wide_events(bench: Bench) -> Iterator[Row]:
    def lines(side: int) -> Lines:
        generator = random.Random(1)
        for step in range(300):
            fields = {f"f{index}": byte for index, byte in enumerate(generator.randbytes(FIELDS))}
            yield {"step": step, "event": "state", "time": step + side, **fields}

    store_pair(bench, "fields.db", lines)
    ours, theirs = bench.best(
        partial(bench.ask, "fields.db", "diff", "left", "right", "--ignore", "state.time"),
        partial(bench.store, "again.db", "import", "shape.jsonl", "--name", "again"),
    )
    yield within(
        f"`diff` of 300 events of {FIELDS:,} fields", ours.cpu, "importing one", theirs.cpu, 5
    )


def screens(bench: Bench) -> Iterator[Row]:
    game = data("TRACEDB_CORPUS", "dos/cubicdoom/doom.com")
    ask = partial(bench.ask, "screens.db")
    (bench.folder / "frames.script").write_text("frame\nwait 3000 steps\n" * FRAMES + "stop\n")
    ask("record", "dos", game, "--input", "frames.script", "--name", "left")
    otherwise = ["--time", "01:00:00", "--speed", "2000000"]
    ask("record", "dos", game, "--input", "frames.script", "--name", "right", *otherwise)
    diff = partial(ask, "diff", "left", "right", "--all", "--align", "frame", code=1)
    ours, theirs = bench.best(diff, partial(diff, "--no-resync"))
    yield within(
        f"`diff --all` of {FRAMES} unlike frames", ours.cpu, "`--no-resync`", theirs.cpu, 4
    )

    ask("record", "dos", game, "--limit", str(SCREEN_STEPS), "--name", "short")
    ours, theirs = bench.best(
        partial(ask, "history", "short", "screen[0]"), partial(ask, "history", "short", "char[0,0]")
    )
    yield within(
        "`history` of a row of text in a graphics mode", ours.cpu, "of one cell", theirs.cpu, 20
    )
