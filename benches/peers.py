"""What other tools do with a Gameboy Doctor log, each as a command of its own.

usage: peers.py load LOG DUCKDB | value DUCKDB STEP | warm DUCKDB STEP… | join DUCKDB OTHER SHIFT COLUMN…
       peers.py parquet DUCKDB FILE | sqlite DUCKDB FILE
"""

import json
import sys
import time

import duckdb

BYTES = ["A", "F", "B", "C", "D", "E", "H", "L"]
COLUMNS = [*BYTES, "SP", "PC", "PCMEM"]
VALUE = "select A from log where step = ?"


def connect(path: str, read_only: bool = True) -> duckdb.DuckDBPyConnection:
    # One thread costs the least CPU.
    return duckdb.connect(path, read_only=read_only, config={"threads": 1})


def load(log: str, path: str) -> None:
    def typed(name: str) -> str:
        digits = f"substr({name}, {len(name) + 2})"
        if name == "PCMEM":
            return f"('0x' || replace({digits}, ',', ''))::UINTEGER as {name}"
        return f"('0x' || {digits})::{'UTINYINT' if name in BYTES else 'USMALLINT'} as {name}"

    columns = dict.fromkeys(COLUMNS, "VARCHAR")
    source = f"read_csv(?, delim = ' ', header = false, auto_detect = false, columns = {columns})"
    fields = ", ".join(map(typed, COLUMNS))
    query = f"create table log as select row_number() over () - 1 as step, {fields} from {source}"
    connect(path, read_only=False).execute(query, [log]).close()


def warm(path: str, steps: list[int]) -> None:
    connection, half = connect(path), len(steps) // 2
    answers = [connection.execute(VALUE, [step]).fetchall()[0][0] for step in steps[:half]]
    start = time.perf_counter()
    answers += [connection.execute(VALUE, [step]).fetchall()[0][0] for step in steps[half:]]
    mean = (time.perf_counter() - start) / (len(steps) - half)
    print(json.dumps({"seconds": mean, "answers": answers}))


def join(path: str, other: str, shift: int, masked: list[str]) -> None:
    connection = connect(path)
    connection.execute(f"attach '{other}' as other (read_only)")
    differs = " or ".join(f"l.{name} != r.{name}" for name in COLUMNS if name not in masked)
    pairs = f"log l join other.log r on l.step = r.step + {shift}"
    print(connection.execute(f"select min(l.step) from {pairs} where {differs}").fetchall()[0][0])


def parquet(path: str, file: str) -> None:
    import pyarrow.parquet

    table = connect(path).execute(f"select {', '.join(COLUMNS)} from log").to_arrow_table()
    pyarrow.parquet.write_table(table, file, compression="zstd")


def sqlite(path: str, file: str) -> None:
    import sqlite3

    rows = connect(path).execute("select * from log")
    with sqlite3.connect(file) as connection:
        connection.execute(f"create table log (step integer primary key, {', '.join(COLUMNS)})")
        while batch := rows.fetchmany(100_000):
            connection.executemany(f"insert into log values (?{', ?' * len(COLUMNS)})", batch)


def main() -> None:
    match sys.argv[1:]:
        case ["load", log, path]:
            load(log, path)
        case ["value", path, step]:
            print(connect(path).execute(VALUE, [int(step)]).fetchall()[0][0])
        case ["warm", path, *steps]:
            warm(path, [int(step) for step in steps])
        case ["join", path, other, shift, *masked]:
            join(path, other, int(shift), masked)
        case ["parquet", path, file]:
            parquet(path, file)
        case ["sqlite", path, file]:
            sqlite(path, file)
        case _:
            sys.exit(__doc__)


if __name__ == "__main__":
    main()
