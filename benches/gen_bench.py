#!/usr/bin/env python3
"""Print a long script of Zork I commands, for benchmarks."""

import argparse
import itertools
from pathlib import Path

ROUTE = Path(__file__).resolve().parent.parent / "tests/data/zmachine/zork1-350.txt"
# The route's last commands end the story.
ENDING_LINES = 2
WALK = (
    "open mailbox,take leaflet,read leaflet,n,n,u,take egg,inventory,put egg in nest,d,s,e,"
    "open window,w,look,e,close window,s,w,put leaflet in mailbox,close mailbox,wait"
)


def commands(kind: str, turns: int) -> list[str]:
    """Repeat the loop of this kind until it has `turns` commands."""
    if kind == "route":
        route = ROUTE.read_text(encoding="utf-8").splitlines()
        loop = [*route[:-ENDING_LINES], "restart", "y"]
    else:
        loop = WALK.split(",")
    return list(itertools.islice(itertools.cycle(loop), turns))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "kind",
        choices=["route", "walk"],
        help="route: the 350-point route, restarted before its ending, which needs Frotz's "
        "random numbers; walk: a loop in daylight, which is safe with any",
    )
    parser.add_argument("turns", type=int, nargs="?", default=74_000)
    arguments = parser.parse_args()
    if arguments.turns < 1:
        parser.error("turns must be at least 1")
    print("\n".join(commands(arguments.kind, arguments.turns)))


if __name__ == "__main__":
    main()
