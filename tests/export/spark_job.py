"""Compare the answers of the Spark job, in local mode, with those of tracedb."""

import contextlib
import io
import json
from pathlib import Path
from typing import Any

import traces
from binary import tracedb
from pyspark.sql import SparkSession


def job(code: int, *words: str, folder: str = "set") -> list[Any]:
    with contextlib.redirect_stdout(io.StringIO()) as printed:
        assert traces.main([folder, *words]) == code, words
    return [json.loads(line) for line in printed.getvalue().splitlines()]


settings = {
    "spark.driver.host": "127.0.0.1",
    "spark.driver.bindAddress": "127.0.0.1",
    "spark.driver.extraJavaOptions": "-XX:TieredStopAtLevel=1",
    "spark.sql.shuffle.partitions": "2",
    "spark.ui.enabled": "false",
}
SparkSession.builder.master("local[2]").config(map=dict(settings)).getOrCreate()

names = [run["name"] for run in tracedb("runs")]
pairs = traces.pair_by_name(names, "original/*", "remake/*") + [
    ("007", "NULL"),
    ("../up", "大富翁"),
]
lines = ["\ufeffLeft,Right", "", *(", ".join(pair) for pair in pairs)]
Path("pairs.csv").write_text("\r\n".join(lines), encoding="utf-8")
diffs = job(1, "diff", "--pairs", "pairs.csv")
assert [(answer["left"], answer["right"]) for answer in diffs] == pairs and len(pairs) == 11
for answer in diffs:
    not_signals = ["--ignore", "memory", "--ignore", "output"] if "story" in answer["left"] else []
    verdict = tracedb("diff", answer["left"], answer["right"], *not_signals)
    first = verdict["first"] and {
        "step": verdict["first"]["left_step"],
        **{key: verdict["first"][key] for key in ("what", "left", "right")},
    }
    assert json.dumps(answer["first"]) == json.dumps(first), (answer, first)
    assert answer["equal"] == verdict["equal"]
    left, right = (
        {signal["name"] for signal in tracedb("signals", answer[side])}
        for side in ("left", "right")
    )
    assert answer["signals"] == len(left & right)

values = job(0, "value", "int", "large", "float", "text", "y", "pc", "--at", "2")
assert {answer["run"] for answer in values} == set(names)
values += job(0, "value", "y", "--at", "280001")
assert [answer["value"] for answer in values[-2:]] == [40000, 40001]
for answer in values:
    expected = tracedb("get", answer["run"], answer["signal"], "--at", str(answer["step"]))
    assert json.dumps(answer["value"]) == json.dumps(expected["value"]), (answer, expected)

assert job(0, "value", "y", "--at", "280001", folder="packed") == values[-2:]
assert job(2, "diff", "007", "nothing") == []
print(json.dumps({"checked": len(diffs) + len(values)}))
