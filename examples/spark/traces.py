"""Ask a data set of `tracedb export` about many runs at once, with Apache Spark.

    traces.py DIR value SIGNAL... --at STEP [--runs GLOB]
    traces.py DIR diff LEFT RIGHT
    traces.py DIR diff --pairs FILE.csv

Each answer is a line of JSON. `diff` exits with 1 if any pair differs, and with 2 on trouble.
"""

import argparse
import csv
import json
import re
import sys
from collections.abc import Iterable, Sequence
from fnmatch import fnmatchcase
from typing import Any

from pyspark.errors import AnalysisException
from pyspark.sql import Column, DataFrame, Row, SparkSession, Window
from pyspark.sql import functions as F

VALUE_COLUMNS = ["int_value", "large_value", "float_value", "bool_value", "text_value"]
JSON_EXACT_MAX = 2**53

Answer = dict[str, Any]
Pair = tuple[str, str]


class Trouble(Exception):
    """A request that has no answer."""


class DataSet:
    """The tables of an export. `runs` has the row of each run by its name."""

    def __init__(self, spark: SparkSession, folder: str) -> None:
        # Otherwise a run called 007 would become the number 7.
        spark.conf.set("spark.sql.sources.partitionColumnTypeInference.enabled", "false")
        self.spark = spark
        self.folder = folder
        self.runs = {row["name"]: row for row in self.table("runs").collect()}

    def table(self, name: str) -> DataFrame:
        return self.spark.read.parquet(f"{self.folder}/{name}")

    def rows_of(self, table: str, names: Iterable[str]) -> DataFrame:
        """A table with the folders of all other runs left unread."""
        return self.table(table).where(F.col("run").isin([self.runs[n]["run"] for n in names]))


def values_at(data: DataSet, names: Sequence[str], signals: list[str], step: int) -> DataFrame:
    """The row of `changes` that holds at a step, for each run and signal that has one."""
    holds = (F.col("step") <= step) & (F.col("last_step") >= step)
    return data.rows_of("changes", names).where(F.col("signal").isin(signals) & holds)


def shared_signals(data: DataSet, pairs: Sequence[Pair]) -> DataFrame:
    """For each pair by its index: the signals of both runs, and the last step of both."""
    rows = [
        (index, left["run"], right["run"], min(left["steps"], right["steps"]))
        for index, (left, right) in enumerate((data.runs[a], data.runs[b]) for a, b in pairs)
    ]
    listed = data.spark.createDataFrame(rows, "pair int, left string, right string, until long")
    signals = data.rows_of("signals", {name for pair in pairs for name in pair})
    lefts = signals.select(F.col("run").alias("left"), "signal", "position")
    rights = signals.select(F.col("run").alias("right"), "signal")
    return lefts.join(F.broadcast(listed), "left").join(rights, ["right", "signal"])


def is_same(left: Column, right: Column) -> Column:
    """As in `tracedb diff`: 0.0 is not -0.0, and an integer is the float of just that number."""

    def equals_float(one: Column, other: Column) -> Column:
        number = other["float_value"]
        # A cast to a decimal keeps 17 digits, and a large float has more.
        half = (number / 2).try_cast("long").cast("decimal(20, 0)")
        whole = F.when(number == F.rint(number), number.try_cast("long"))
        return (whole == one["int_value"]) & (number < 2.0**63) | (half * 2 == one["large_value"])

    same_sign = left["float_value"].cast("string").eqNullSafe(right["float_value"].cast("string"))
    either = equals_float(left, right) | equals_float(right, left)
    return (left == right) & same_sign | F.coalesce(either, F.lit(False))


def first_differences(data: DataSet, pairs: Sequence[Pair], shared: DataFrame) -> DataFrame:
    """For each pair whose signals differ: the first step, the signal, and its two values."""
    sides = shared.select(
        "pair",
        "signal",
        "position",
        "until",
        F.posexplode(F.array("left", "right")).alias("side", "run"),
    )
    changes = (
        data.rows_of("changes", {name for pair in pairs for name in pair})
        .join(sides, ["run", "signal"])
        .where(F.col("step") <= F.col("until"))
    )
    # The frame of a window takes in all rows of one step, so each row sees both sides there.
    so_far = Window.partitionBy("pair", "signal").orderBy("step")
    types = dict(changes.dtypes)
    unknown = F.struct(*(F.lit(None).cast(types[name]).alias(name) for name in VALUE_COLUMNS))
    left, right = (
        F.coalesce(
            F.last(F.when(F.col("side") == side, F.struct(*VALUE_COLUMNS)), True).over(so_far),
            unknown,
        )
        for side in (0, 1)
    )
    both = changes.select(
        "pair", "signal", "position", "step", left.alias("left"), right.alias("right")
    )
    difference = F.struct("step", "signal", "left", "right")
    return (
        both.where(~is_same(F.col("left"), F.col("right")))
        .groupBy("pair")
        .agg(F.min_by(difference, F.struct("step", "position")).alias("first"))
        .select("pair", "first.*")
    )


def bare(row: Row) -> Any:
    """A value as `tracedb --json` gives it: what a double would round or refuse is a string."""
    value = next((row[name] for name in VALUE_COLUMNS if row[name] is not None), None)
    if isinstance(value, float):
        return {"nan": "NaN", "inf": "inf", "-inf": "-inf"}.get(repr(value), value)
    if value is None or isinstance(value, str | bool) or abs(value) <= JSON_EXACT_MAX:
        return value
    return str(value)


def answer_values(data: DataSet, glob: str, signals: list[str], step: int) -> list[Answer]:
    names = sorted(name for name in data.runs if name == glob or fnmatchcase(name, glob))
    if not names:
        raise Trouble(f"the data set has no run `{glob}`")
    listed = data.rows_of("signals", names).where(F.col("signal").isin(signals))
    stored = {(row["run"], row["signal"]) for row in listed.select("run", "signal").collect()}
    if missing := set(signals) - {signal for _, signal in stored}:
        raise Trouble(f"no run has a signal `{min(missing)}`")
    rows = values_at(data, names, signals, step).collect()
    values = {(row["run"], row["signal"]): bare(row) for row in rows}
    return [
        {"run": name, "signal": signal, "step": step, "value": values.get((run["run"], signal))}
        for name, run in ((name, data.runs[name]) for name in names)
        for signal in signals
        if (run["run"], signal) in stored and step <= run["steps"]
    ]


def answer_diffs(data: DataSet, pairs: Sequence[Pair]) -> list[Answer]:
    for name in (name for pair in pairs for name in pair):
        if name not in data.runs:
            raise Trouble(f"the data set has no run `{name}`")
        if data.runs[name]["sampled"] or data.runs[name]["status"] != "complete":
            raise Trouble(f"`{name}` is sampled or incomplete: use `tracedb diff`")
    shared = shared_signals(data, pairs).cache()
    counts = {row["pair"]: row["count"] for row in shared.groupBy("pair").count().collect()}
    for index, (left, right) in enumerate(pairs):
        if index not in counts:
            raise Trouble(f"`{left}` and `{right}` have no signal in common")
    found = {row["pair"]: row for row in first_differences(data, pairs, shared).collect()}

    def first(index: int) -> Answer | None:
        if row := found.get(index):
            values = {side: bare(row[side]) for side in ("left", "right")}
            return {"step": row["step"], "what": row["signal"], **values}
        left, right = (data.runs[name]["steps"] for name in pairs[index])
        ending = {"step": min(left, right) + 1, "what": "end", "left": left, "right": right}
        return None if left == right else ending

    return [
        {"left": a, "right": b, "equal": not first(i), "first": first(i), "signals": counts[i]}
        for i, (a, b) in enumerate(pairs)
    ]


def pair_by_name(names: Iterable[str], left: str, right: str) -> list[Pair]:
    """Pairs each run that fits `left` with the one that has the same text for the * of `right`."""
    before, star, after = left.partition("*")
    pattern = re.compile(f"{re.escape(before)}({'.*' if star else ''}){re.escape(after)}")
    matches = (pattern.fullmatch(name) for name in sorted(names))
    pairs = [(match[0], right.replace("*", match[1], len(star))) for match in matches if match]
    if not pairs:
        raise Trouble(f"the data set has no run `{left}`")
    return pairs


def read_pairs(path: str) -> list[Pair]:
    pairs = []
    with open(path, newline="", encoding="utf-8-sig") as file:
        for number, row in enumerate(csv.reader(file), 1):
            names = [name.strip() for name in row]
            if not any(names) or [name.lower() for name in names] == ["left", "right"]:
                continue
            if len(names) != 2:
                raise Trouble(f"{path}, line {number}: expected two names with a comma between")
            pairs.append((names[0], names[1]))
    if not pairs:
        raise Trouble(f"{path} lists no pair")
    return pairs


def parse_arguments(words: Sequence[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("folder", metavar="DIR", help="a path, or any address that Spark reads")
    commands = parser.add_subparsers(dest="command", required=True)
    value = commands.add_parser("value", help="the values of signals at a step, in each run")
    value.add_argument("signals", nargs="+", metavar="SIGNAL")
    value.add_argument("--at", type=int, required=True, metavar="STEP")
    value.add_argument("--runs", default="*", metavar="GLOB")
    diff = commands.add_parser("diff", help="the first difference of each pair of runs")
    diff.add_argument("names", nargs="*", metavar="RUN", help="such as 'original/*' 'remake/*'")
    diff.add_argument("--pairs", metavar="FILE.csv", help="a left and a right run on each line")
    arguments = parser.parse_args(words)
    if arguments.command == "diff" and len(arguments.names) != (0 if arguments.pairs else 2):
        diff.error("give LEFT and RIGHT, or --pairs")
    if arguments.command == "value" and arguments.at < 0:
        value.error("steps count from 0")
    return arguments


def main(words: Sequence[str]) -> int:
    arguments = parse_arguments(words)
    spark = SparkSession.builder.appName("tracedb").getOrCreate()
    try:
        data = DataSet(spark, arguments.folder)
        if arguments.command == "value":
            answers = answer_values(data, arguments.runs, arguments.signals, arguments.at)
        elif arguments.pairs:
            answers = answer_diffs(data, read_pairs(arguments.pairs))
        else:
            answers = answer_diffs(data, pair_by_name(data.runs, *arguments.names))
    except (Trouble, AnalysisException, OSError, UnicodeError) as trouble:
        print(f"traces.py: {trouble}", file=sys.stderr)
        return 2
    for answer in answers:
        print(json.dumps(answer))
    return 0 if all(answer.get("equal", True) for answer in answers) else 1


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
