"""Read a data set with DuckDB, pandas and pyarrow, and compare with what tracedb says."""

import json
import math

import duckdb
import pandas
import pyarrow.dataset
from binary import tracedb

VALUES = "int_value, large_value, float_value, bool_value, text_value"
TABLES = ["runs", "signals", "changes", "events", "turns", "writes"]

for table in TABLES:
    files = f"read_parquet('set/{table}/*/*.parquet', hive_types = {{'run': VARCHAR}})"
    duckdb.sql(f"CREATE VIEW {table} AS FROM {files}")

names = sorted(run["name"] for run in tracedb("runs"))
assert sorted(duckdb.sql("SELECT run, name FROM runs").fetchall()) == [(n, n) for n in names]

queries = [
    *(f"SELECT run, count(*) FROM {table} GROUP BY run ORDER BY run" for table in TABLES),
    "SELECT run, signal, type, changes FROM signals ORDER BY run, signal",
    "SELECT run, step, turn, kind FROM events ORDER BY run, step, turn, kind",
    "SELECT run, turn, step, input, output FROM turns ORDER BY run, turn",
    "SELECT run, step, address, old, new, pc FROM writes ORDER BY run, step, address, old, new",
]
for query in queries:
    ours = [tuple(row.values()) for row in tracedb("sql", query)]
    assert ours and duckdb.sql(query).fetchall() == ours, query

for table in TABLES:
    columns = ", ".join(f'"{column}"' for column in duckdb.sql(f"FROM {table}").columns)
    packed = f"SELECT {columns} FROM read_parquet('packed/{table}/*/*.parquet')"
    for one, other in (packed, f"FROM {table}"), (f"FROM {table}", packed):
        assert duckdb.sql(f"({one}) EXCEPT ALL ({other})").fetchall() == [], table
assert sorted(pandas.read_parquet("packed/runs").run) == names

expected = {
    ("int", 1): -(2**63),
    ("int", 4): 2**53 + 1,
    ("int", 9): None,
    ("large", 0): 2**64 - 1,
    ("large", 9): 1,
    ("float", 0): -0.0,
    ("float", 2): math.nan,
    ("float", 5): 0.1,
    ("flag", 1): True,
    ("flag", 2): False,
    ("text", 0): "",
    ("text", 3): "=é\0\n",
    ("mixed", 0): 1,
    ("mixed", 2): "1",
    ("mixed", 5): 1.0,
}
frame = pandas.read_parquet("set/changes", filters=[("run", "=", "007")], dtype_backend="pyarrow")
for (signal, step), value in expected.items():
    query = f"""SELECT {VALUES} FROM changes
                WHERE run = '007' AND signal = ? AND ? BETWEEN step AND last_step"""
    [duck_row] = duckdb.execute(query, [signal, step]).fetchall()
    holding = frame[(frame.signal == signal) & (frame.step <= step) & (frame.last_step >= step)]
    [pandas_row] = holding[VALUES.split(", ")].to_dict("records")
    for row in (duck_row, pandas_row.values()):
        found = [repr(cell) for cell in row if cell is not None]
        assert found == ([] if value is None else [repr(value)]), (signal, step, found)

field = pyarrow.dataset.field
[long] = pyarrow.dataset.dataset("set/changes/run=original%2Flong").get_fragments()
assert long.num_row_groups > 3
for signal, step in [("x", 5), ("x", 280_000), ("y", 5), ("z", 299_999)]:
    holds = (field("signal") == signal) & (field("step") <= step) & (field("last_step") >= step)
    [group] = long.split_by_row_group(holds)
    assert group.count_rows(filter=holds) == 1

print(json.dumps({"checked": len(queries) + len(expected)}))
