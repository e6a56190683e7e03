"""Rows on gb11: 7.4 million lines of a Game Boy's CPU log."""

import hashlib
import importlib.util
import random
import shutil
import subprocess
import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from measure import (
    PROJECT,
    Bench,
    Cost,
    LeftOutError,
    Row,
    agree,
    data,
    faster,
    memory,
    program,
    seconds,
    times,
    within,
)

SHA256 = "3174de1fd21f6301126c829c5ca35b72fd9d1254318ffc60193ddbb0bb029311"
LINES = 7_429_763
LINE_BYTES = 74
CHANGED_STEP = LINES * 9 // 10
MANY_SIGNALS = 500_000
BYTES_A_STEP_MAX = 0.35


def gb11(bench: Bench) -> Path:
    log = bench.folder / "gb11.log"
    if not log.exists():
        rom = data("TRACEDB_CORPUS", "traces/blargg-11.gb")
        bench.once([program("cc"), "-O2", "-o", "sm83trace", PROJECT / "benches/sm83trace.c"])
        with log.open("wb") as out:
            subprocess.run(
                [bench.folder / "sm83trace", rom], stdout=out, stderr=subprocess.DEVNULL, check=True
            )
        with log.open("rb") as written:
            agree("gb11's hash", hashlib.file_digest(written, "sha256").hexdigest(), SHA256)
    return log


def peer(bench: Bench, *words: str) -> Cost:
    return bench.once([sys.executable, PROJECT / "benches/peers.py", *words])


def load_duckdb(bench: Bench, log: str, path: str) -> Cost:
    (bench.folder / path).unlink(missing_ok=True)
    return peer(bench, "load", log, path)


def rows(bench: Bench) -> Iterator[Row]:
    if not all(map(importlib.util.find_spec, ["duckdb", "pyarrow"])):
        raise LeftOutError("no duckdb or pyarrow")
    log = gb11(bench)
    ours, theirs = bench.best(
        lambda: bench.store("gb11.db", "import", log, "--name", "left"),
        lambda: load_duckdb(bench, log.name, "left.duckdb"),
    )
    yield faster("Import gb11", ours.cpu, "DuckDB", theirs.cpu, 1)
    yield memory("Import gb11", ours, 200)
    yield from dialects(bench, log)
    yield from sizes(bench, log)
    yield from values(bench)
    yield from differences(bench, log)


def as_binjgb(step: int, fields: dict[str, str]) -> str:
    """Flags as letters, a counter, and an instruction whose length changes at the line's end."""
    bits = int(fields["F"], 16)
    flags = "".join(flag if bits & 0x80 >> place else "-" for place, flag in enumerate("ZNHC"))
    pairs = " ".join(f"{high}{low}:{fields[high]}{fields[low]}" for high, low in ("BC", "DE", "HL"))
    return (
        f"A:{fields['A']} F:{flags} {pairs} SP:{fields['SP']} PC:{fields['PC']} "
        f"(cy: {4 * step}) ppu:+0 |[00]0x{fields['PC']}: {instruction(fields)}\n"
    )


def as_bizhawk(step: int, fields: dict[str, str]) -> str:
    """An address and an instruction before the registers."""
    registers = " ".join(f"{name}:{fields[name]}" for name in (*"AFBCDEHL", "SP"))
    return f"{fields['PC']}:  {instruction(fields):30}{registers}  Cy:{4 * step}\n"


def instruction(fields: dict[str, str]) -> str:
    """Stands in for a disassembly: one to three bytes, and text that depends on them."""
    code = fields["PCMEM"].split(",")
    code = code[: 1 + int(code[0], 16) % 3]
    return f"{' '.join(code):10}op{code[0]} {','.join(code[1:])}".rstrip()


def dialects(bench: Bench, log: Path) -> Iterator[Row]:
    """The same states in other emulators' lines, against gb11's time for as many bytes."""
    for name, write in {"binjgb": as_binjgb, "BizHawk": as_bizhawk}.items():
        other = bench.folder / f"{name}.log"
        if not other.exists():
            with log.open() as source, other.open("w") as out:
                for step, line in zip(range(LINES // 3), source, strict=False):
                    out.write(write(step, dict(word.split(":") for word in line.split())))
        ours, plain = bench.best(
            partial(bench.store, "dialect.db", "import", other, "--name", "log"),
            partial(bench.store, "plain.db", "import", log, "--name", "log"),
        )
        agree("the last step", bench.steps("dialect.db", "log"), LINES // 3 - 1)
        share = other.stat().st_size / log.stat().st_size
        work = f"Import a third of gb11 in {name}'s lines"
        yield within(work, ours.cpu, "as many bytes of gb11", plain.cpu * share, 2)
        yield memory(work, ours, 200)


def sizes(bench: Bench, log: Path) -> Iterator[Row]:
    peer(bench, "parquet", "left.duckdb", "gb11.parquet")
    peer(bench, "sqlite", "left.duckdb", "gb11.sqlite")
    bench.once([program("zstd"), "-qf", log, "-o", "gb11.zst"])
    ours = bench.size("gb11.db") / LINES
    yield Row(
        "gb11: bytes a step, whole file",
        f"{ours:.3f}",
        "",
        "",
        f"at most {BYTES_A_STEP_MAX}",
        ours <= BYTES_A_STEP_MAX,
    )
    files = {
        "Parquet with zstd": "gb11.parquet",
        "zstd -3": "gb11.zst",
        "DuckDB": "left.duckdb",
        "SQLite, a row a step": "gb11.sqlite",
    }
    for name, file in files.items():
        theirs = bench.size(file) / LINES
        yield Row(
            "The same", f"{ours:.3f}", f"{name} {theirs:.3g}", f"{times(theirs / ours)} as small"
        )


def values(bench: Bench) -> Iterator[Row]:
    steps = random.Random(1).sample(range(LINES), 2000)
    ours, theirs = bench.best(
        lambda: bench.once([bench.warm, "get", "gb11.db", "left", "A", *map(str, steps)]),
        lambda: peer(bench, "warm", "left.duckdb", *map(str, steps)),
    )
    agree("values of A", ours.json()["answers"], theirs.json()["answers"])
    yield faster(
        "Value at a random step, warm",
        ours.json()["seconds"],
        "DuckDB",
        theirs.json()["seconds"],
        5,
    )
    ours, theirs = bench.best(
        lambda: bench.ask("gb11.db", "get", "left", "A", "--at", str(steps[0])),
        lambda: peer(bench, "value", "left.duckdb", str(steps[0])),
    )
    agree("a value of A", ours.stdout, theirs.stdout)
    yield faster("Value at a random step, new process", ours.cpu, "DuckDB", theirs.cpu, 10)


def differences(bench: Bench, log: Path) -> Iterator[Row]:
    changed, shifted = bench.folder / "changed.log", bench.folder / "shifted.log"
    shutil.copyfile(log, changed)
    with changed.open("r+b") as file:
        file.seek(CHANGED_STEP * LINE_BYTES + len("A:"))
        digit = file.read(1)
        file.seek(-1, 1)
        file.write(b"1" if digit == b"0" else b"0")
    with changed.open("rb") as source, shifted.open("wb") as out:
        source.readline()
        shutil.copyfileobj(source, out)
    for copy in (changed, shifted):
        bench.ask("gb11.db", "import", copy, "--name", copy.stem)
        load_duckdb(bench, copy.name, f"{copy.stem}.duckdb")

    def diff(right: str, *flags: str) -> Cost:
        cost = bench.ask("gb11.db", "diff", "left", right, "--json", *flags, code=1)
        agree("the first difference", cost.json()["first"]["left_step"], CHANGED_STEP)
        return cost

    def join(right: str, shift: str, *masked: str) -> Cost:
        cost = peer(bench, "join", "left.duckdb", f"{right}.duckdb", shift, *masked)
        agree("the first difference", CHANGED_STEP, int(cost.stdout))
        return cost

    ours, theirs = bench.best(
        lambda: diff("changed"), lambda: bench.once([program("cmp"), log, changed], code=1)
    )
    agree("the first difference", CHANGED_STEP + 1, int(theirs.stdout.split()[-1]))
    yield faster("First difference of two gb11 runs", ours.cpu, "cmp", theirs.cpu, 10)
    ours, theirs = bench.best(
        lambda: diff("shifted", "--skip-left", "1"), lambda: join("shifted", "1")
    )
    yield faster("The same, shifted by a step", ours.cpu, "DuckDB", theirs.cpu, 1)
    ours, theirs = bench.best(
        lambda: diff("changed", "--ignore", "F"), lambda: join("changed", "0", "F")
    )
    yield faster("The same, with a field masked", ours.cpu, "DuckDB", theirs.cpu, 1)
    shifted_diff = ["--db", "gb11.db", "diff", "left", "shifted", "--skip-left", "1"]
    yield memory("The shifted diff", bench.peak([bench.tracedb, *shifted_diff], code=1), 200)


def growth(bench: Bench) -> Iterator[Row]:
    log, tenth = gb11(bench), bench.folder / "tenth.log"
    with log.open("rb") as source:
        tenth.write_bytes(source.read(LINES // 10 * LINE_BYTES))
    long, short = bench.best(
        lambda: bench.store("long.db", "import", log, "--name", "log"),
        lambda: bench.store("short.db", "import", tenth, "--name", "log"),
    )
    yield within("Import at ten times the steps", long.cpu, "a tenth", short.cpu, 11)

    def get(db: str, lines: int) -> Cost:
        steps = random.Random(2).sample(range(lines), 2000)
        return bench.once([bench.warm, "get", db, "log", "A", *map(str, steps)])

    long, short = bench.best(lambda: get("long.db", LINES), lambda: get("short.db", LINES // 10))
    yield within(
        "A value at ten times the steps, warm",
        long.json()["seconds"],
        "a tenth",
        short.json()["seconds"],
        1.5,
    )


def many_signals(bench: Bench) -> Iterator[Row]:
    """A log in which each step adds an entity with a signal of its own."""
    values = random.Random(1).randbytes(MANY_SIGNALS)
    lines = (f'{{"entity":{{"{step}":{{"x":{x}}}}}}}\n' for step, x in enumerate(values))
    (bench.folder / "entities.jsonl").write_text("".join(lines))
    (cost,) = bench.best(
        lambda: bench.store("entities.db", "import", "entities.jsonl", "--name", "log")
    )
    query = "select count(*) as n from signals where changes = 1"
    counted = bench.ask("entities.db", "sql", query, "--json").json()
    agree("the count of signals", counted, [{"n": MANY_SIGNALS}])
    yield memory(f"Import {MANY_SIGNALS:,} signals in {seconds(cost.cpu)}", cost, 300)
