"""Rows on DOS: `bench.asm` against DOSBox, and real programs at the full depth."""

from collections.abc import Iterator

from measure import PROJECT, Bench, Cost, Row, agree, data, faster, memory, program, seconds, within

DOSBOX_CONFIG = """\
[render]
scaler=none
frameskip=10
[cpu]
core={core}
cycles=fixed {cycles}
[mixer]
nosound=true
[midi]
mididevice=none
[autoexec]
mount c .
c:
{command} > OUT.TXT
exit
"""
GAME_STEPS = 50_000_000
GAME_SCRIPT = "hold ctrl 2s\nhold left 1s\nhold ctrl 3s\nhold right 2s\nhold ctrl 3s\n"


def dosbox(bench: Bench, core: str, command: str = "BENCH", cycles: int = 2_000_000) -> Cost:
    """At more cycles than the host can give, so that it never waits."""
    config = DOSBOX_CONFIG.format(core=core, command=command, cycles=cycles)
    (bench.folder / "dosbox.conf").write_text(config)
    headless = ["SDL_VIDEODRIVER=dummy", "SDL_AUDIODRIVER=dummy", f"HOME={bench.folder}"]
    cost = bench.once(["env", *headless, program("dosbox"), "-conf", "dosbox.conf"])
    return Cost(cost.cpu, cost.wall, 0, (bench.folder / "OUT.TXT").read_bytes())


def size_row(bench: Bench, work: str, cost: Cost) -> Row:
    steps = bench.steps("dos.db", "run")
    figures = f"{bench.size('dos.db') / steps:.2f} bytes and {cost.cpu / steps * 1e9:.0f} ns a step"
    return Row(f"{work} at `full`, {steps / 1e6:.0f} million steps in {seconds(cost.cpu)}", figures)


def rows(bench: Bench) -> Iterator[Row]:
    bench.once([program("nasm"), "-f", "bin", PROJECT / "benches/bench.asm", "-o", "BENCH.COM"])
    record = ["record", "dos", "BENCH.COM", "--name", "run"]
    ours, normal, dynamic = bench.best(
        lambda: bench.store("dos.db", *record),
        lambda: dosbox(bench, "normal"),
        lambda: dosbox(bench, "dynamic"),
    )
    checksum = bench.ask("dos.db", "transcript", "run", "--raw").stdout
    agree("the checksum", [checksum] * 2, [normal.stdout, dynamic.stdout])
    yield faster("Record `bench.asm`", ours.cpu, "DOSBox's normal core", normal.cpu, 5)
    yield faster("The same", ours.cpu, "DOSBox's dynamic core", dynamic.cpu, None)
    yield memory("The same", ours, 200)
    full = bench.store("dos.db", *record, "--depth", "full")
    agree("the checksum", bench.ask("dos.db", "transcript", "run", "--raw").stdout, checksum)
    yield within("Record `bench.asm` at `full`", full.cpu, "DOSBox's normal core", normal.cpu, 8)
    yield size_row(bench, "`bench.asm`", full)


def real_programs(bench: Bench) -> Iterator[Row]:
    flags = ["--name", "run", "--depth", "full"]
    compiler = bench.folder / "msc51"
    bench.once(["cp", "-r", data("TRACEDB_CORPUS", "dos/msc51"), compiler])
    bench.once(["cp", data("TRACEDB_SHARED", "dos/inputs/SIEVE.C"), compiler])
    paths = ["--env", r"INCLUDE=BLD\INC", "--env", r"LIB=BLD\LIB", "--files-out", "built"]
    cost = bench.store(
        "dos.db", "record", "dos", compiler / "CL.EXE", *flags, *paths, "--", "SIEVE.C"
    )
    agree("the compiler's product", (bench.folder / "built/SIEVE.EXE").exists(), True)
    yield size_row(bench, "Microsoft C 5.1 compiling and linking", cost)

    (bench.folder / "game.script").write_text(GAME_SCRIPT)
    game = data("TRACEDB_CORPUS", "dos/cubicdoom/doom.com")
    playing = ["--input", "game.script", "--limit", str(GAME_STEPS)]
    yield size_row(
        bench, "cubicDoom", bench.store("dos.db", "record", "dos", game, *flags, *playing)
    )
