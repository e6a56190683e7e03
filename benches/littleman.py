"""Rows on littleman: the native engine against the official one under Node."""

from collections.abc import Iterator

from measure import PROJECT, Bench, Row, agree, data, faster, program

# The heavy contest programs, and the case of each.
CASES = [("little-little-little-man", 10), ("subset-sum", 7), ("history-lesson", 1)]
JUDGING_TARGET = 90
RECORDING_TARGET = 10


def rows(bench: Bench) -> Iterator[Row]:
    for problem, case in CASES:
        yield from one_case(bench, problem, case)


def one_case(bench: Bench, problem: str, case: int) -> Iterator[Row]:
    engine = data("TRACEDB_CORPUS", "littleman/build3")
    source = data("TRACEDB_CORPUS", f"littleman/programs/best-submissions/{problem}.man")
    tests = data("TRACEDB_SHARED", f"littleman/problems/{problem}.json")
    words = [source, "--test-data", tests, "--case", str(case)]
    # The official engine takes up to a minute, so it runs once.
    official = bench.once(
        [program("node"), PROJECT / "benches/oracle.mjs", engine, "case", source, tests, str(case)]
    )
    judged, recorded = bench.best(
        lambda: bench.once([bench.tracedb, "littleman", *map(str, words), "--json"]),
        lambda: bench.store(
            "littleman.db", "record", "littleman", *map(str, words), "--name", "run"
        ),
    )
    verdict, expected = judged.json()["cases"][0], official.json()
    agree(problem, (verdict["status"], verdict["ticks"]), (expected["status"], expected["ticks"]))
    agree(problem, bench.steps("littleman.db", "run"), expected["ticks"])
    work = f"`{problem}` case {case}"
    yield faster(f"Judge {work}", judged.cpu, "official engine", official.cpu, JUDGING_TARGET)
    yield faster(f"Record {work}", recorded.cpu, "official engine", official.cpu, RECORDING_TARGET)
