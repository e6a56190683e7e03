"""The viewer's plots and timelines, on a run of a billion steps and on one of ten million."""

import http.client
import json
import random
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from measure import Bench, Cost, Row, agree, memory, within

SHORT, LONG = 10_000_000, 1_000_000_000
WIDTH = 1200
# Counts in memory, and prints a character after each 400 rounds:
#   again: mov cx, 400
#   count: inc word [200h]; loop count; mov ah, 2; mov dl, '.'; int 21h; jmp again
COUNTER = bytes.fromhex("b99001 ff060002 e2fa b402 b22e cd21 ebef")
SIGNAL = "u16[0x1FD0]"
# The shares of a run that a request covers.
ZOOMS = (1, 0.5, 0.2, 0.05, 0.01, 0.002, 1e-3, 1e-4, 1e-5)


class Server:
    def __init__(self, child: "subprocess.Popen[bytes]") -> None:
        assert child.stdout
        self.pid = child.pid
        self.connection = http.client.HTTPConnection(
            child.stdout.readline().split(b"/")[2].decode()
        )

    def cpu(self) -> float:
        """Seconds of all its threads, from the process's own CPU clock."""
        return time.clock_gettime(~self.pid << 3 | 2)

    def get(self, call: str) -> tuple[float, Any]:
        before = self.cpu()
        self.connection.request("GET", f"/api/{call}")
        response = self.connection.getresponse()
        body = json.load(response)
        agree(f"{call}: {body}", response.status, 200)
        return self.cpu() - before, body

    def megabytes(self) -> float:
        status = Path(f"/proc/{self.pid}/status").read_text()
        return int(status.split("VmHWM:")[1].split()[0]) / 1024


@contextmanager
def serving(bench: Bench) -> Iterator[Server]:
    command = [str(bench.tracedb), "--db", "view.db", "view", "--port", "0"]
    pipes: dict[str, Any] = {"stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(command, cwd=bench.folder, **pipes) as child:
        try:
            yield Server(child)
        finally:
            child.kill()


def requests(server: Server, steps: int, what: str, repeats: int) -> list[float]:
    """The mean seconds at each zoom, each time in another part of the run."""
    places = random.Random(8)

    def once(share: float) -> float:
        length = round(steps * share)
        start = places.randint(0, steps - length)
        window = f"from={start}&to={start + length}&width={WIDTH}"
        return server.get(f"plot?run={steps}&{what}&{window}")[0]

    return [sum(once(share) for _ in range(repeats)) / repeats for share in ZOOMS]


def rows(bench: Bench) -> Iterator[Row]:
    (bench.folder / "count.com").write_bytes(COUNTER)
    for steps in (SHORT, LONG):
        flags = ["--name", str(steps), "--limit", str(steps), "--watch", SIGNAL]
        bench.ask("view.db", "record", "dos", "count.com", *flags)
    with serving(bench) as server:
        short, long = (server.get(f"run?run={steps}")[0] for steps in (SHORT, LONG))
        yield within("Viewer: open a billion steps, once", long, "ten million", short, None)
        plot = server.get(f"plot?run={LONG}&signal={SIGNAL}")[1]
        agree("the counter's range", (min(plot["low"]), max(plot["high"])), (0, 0xFFFF))
        outputs = sum(server.get(f"plot?run={LONG}&kind=output")[1]["counts"])
        agree("an event in each thousand steps", outputs >= LONG // 1000, True)
        for name, what in (("plot", f"signal={SIGNAL}"), ("timeline", "kind=output")):
            shorts, longs = (requests(server, n, what, 10 * bench.repeats) for n in (SHORT, LONG))
            work = f"Viewer: {name} of a billion steps"
            yield within(f"{work}, whole", longs[0], "ten million", shorts[0], 2)
            yield within(f"{work}, slowest zoom", max(longs), "ten million", max(shorts), 2)
        yield memory("The same", Cost(0, 0, server.megabytes(), b""), 300)
