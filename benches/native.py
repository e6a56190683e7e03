"""What watching 100 variables adds to each tick of a native program, beside a gdb script."""

from collections.abc import Iterator

from measure import Bench, Row, agree, faster, memory, program

VALUES = 100
# Each side runs twice, so that what it spends on starting cancels out.
FEW_TICKS = 100
OUR_TICKS, GDB_TICKS = 50_000, 1_000
GAME = """#include <stdlib.h>
struct thing { int x, y, dx, dy; } things[25];
__attribute__((noinline)) void tick(int n) {
    for (int i = 0; i < 25; i++) {
        struct thing *it = &things[i];
        it->dx = (n * 7 + i) % 11 - 5, it->dy = (n * 5 + i) % 13 - 6;
        it->x += it->dx, it->y += it->dy;
    }
}
int main(int count, char **words) { for (int n = 0, last = atoi(words[1]); n < last; n++) tick(n); }
"""
SIGNALS = [f"things[{i}].{field}" for i in range(VALUES // 4) for field in ("x", "y", "dx", "dy")]
# One `printf` for all of them is the quickest way that gdb has.
SCRIPT = f"""break *tick
commands
silent
printf "@{" %d" * VALUES}\\n", {", ".join(SIGNALS)}
continue
end
run
"""


def rows(bench: Bench) -> Iterator[Row]:
    (bench.folder / "things.c").write_text(GAME)
    (bench.folder / "things.gdb").write_text(SCRIPT)
    bench.once([program("gcc"), "-g", "-O2", "things.c", "-o", "things"])
    watches = [word for signal in SIGNALS for word in ("--watch", signal)]
    record = ["record", "process", "--name", "things", "--tick", "tick", *watches, "--", "./things"]
    gdb = [program("gdb"), "-nx", "-batch", "-x", "things.gdb", "--args", "./things"]

    alone_few, alone, ours_few, ours, theirs_few, theirs = bench.best(
        lambda: bench.once(["./things", str(FEW_TICKS)]),
        lambda: bench.once(["./things", str(FEW_TICKS + OUR_TICKS)]),
        lambda: bench.store("native.db", *record, str(FEW_TICKS)),
        lambda: bench.store("native.db", *record, str(FEW_TICKS + OUR_TICKS)),
        lambda: bench.once([*gdb, str(FEW_TICKS)]),
        lambda: bench.once([*gdb, str(FEW_TICKS + GDB_TICKS)]),
    )
    printed = [line.split()[1:] for line in theirs.stdout.splitlines() if line.startswith(b"@")]
    agree("gdb's ticks", FEW_TICKS + GDB_TICKS, len(printed))
    for signal, value in zip(SIGNALS, printed[-1], strict=True):
        stored = bench.ask("native.db", "get", "things", signal, "--at", f"tick:{len(printed)}")
        agree(signal, stored.stdout.strip(), value)

    for clock in ("cpu", "wall"):
        own = (getattr(alone, clock) - getattr(alone_few, clock)) / OUR_TICKS
        added = (getattr(ours, clock) - getattr(ours_few, clock)) / OUR_TICKS - own
        gdb_adds = (getattr(theirs, clock) - getattr(theirs_few, clock)) / GDB_TICKS - own
        work = f"Watch {VALUES} values of a C program, added to a tick"
        yield faster(work if clock == "cpu" else "The same, wall", added, "gdb", gdb_adds, 20)
    yield memory("The same", ours, 200)
