#!/usr/bin/env python3
"""A remake of demo/story.inf that reports its state to tracedb.

    tracedb record zmachine examples/demo/original.z3 --name original \\
        --input examples/demo/route.txt --symbols examples/demo/symbols.toml
    tracedb record process --name python --input examples/demo/route.txt -- python3 examples/remake.py
    tracedb diff original python

All that tracedb asks of a remake is `emit`. This one leaves out saving and restarting.
"""

import json
import os
import sys

ROOMS = {
    "Jetty": "Waves slap at the planks. Far out, a ship is feeling its way towards the rocks, and "
    "the lighthouse to the north is dark.",
    "Yard": "The wind howls between the keeper's cottage, to the west, and the tower, to the east. "
    "The jetty lies south.",
    "Cottage": "Supper stands cold on the table. Steps lead down, and the yard is east.",
    "Cellar": "It smells of tar and old rope. Steps lead up.",
    "Spiral Stair": "Iron treads wind up into the tower. The yard is west.",
    "Gallery": "Rain blows in through a broken pane. The stair leads down.",
}
EXITS = {
    "Jetty": {"n": "Yard"},
    "Yard": {"s": "Jetty", "w": "Cottage", "e": "Spiral Stair"},
    "Cottage": {"e": "Yard", "d": "Cellar"},
    "Cellar": {"u": "Cottage"},
    "Spiral Stair": {"w": "Yard", "u": "Gallery"},
    "Gallery": {"d": "Spiral Stair"},
}
OUTDOORS = {"Jetty", "Yard", "Gallery"}
DARK = {"Cellar", "Spiral Stair"}
DIRECTIONS = {"north", "south", "east", "west", "up", "down", *"nsewud"}
THINGS = {
    "note": '"Gone for the doctor. Oil and key are in the cellar. Mind the lamp: the wind makes '
    'it thirsty."',
    "door": "It is made of oak, and has a large keyhole.",
    "lamp": "A brass lamp with a flint wheel and a very small tank.",
    "key": "It is as long as your hand.",
    "can of oil": "The spout fits a beacon, but not a lamp.",
    "beacon": "A ring of wicks inside a great lens.",
}
HELP = (
    "Try N, S, E, W, U, D, LOOK, INVENTORY, WAIT, EXAMINE, READ, TAKE, DROP, LIGHT, DOUSE, UNLOCK, "
    "FILL, SCORE, SAVE, RESTORE, RESTART and QUIT."
)
WEATHER = {1: "A gull tumbles past, complaining.", 2: "Thunder rolls along the coast."}


def emit(**fields: object) -> None:
    """Report signals, or an event. Closing the file flushes it before the next prompt."""
    if path := os.environ.get("TRACEDB_EMIT"):
        with open(path, "a", encoding="utf-8") as file:
            print(json.dumps(fields), file=file)


class Game:
    def __init__(self) -> None:
        self.room = "Jetty"
        self.score, self.moves, self.fuel = 0, 0, 24
        self.seed = 1
        self.is_lit, self.is_locked, self.is_filled, self.is_over = False, True, False, False
        self.points = {"lamp": 5, "key": 5, "can of oil": 5}
        self.contents: dict[str, list[str]] = {
            "you": [],
            "Jetty": ["note"],
            "Yard": ["door"],
            "Cottage": ["lamp"],
            "Cellar": ["key", "can of oil"],
            "Spiral Stair": [],
            "Gallery": ["beacon"],
        }
        self.held = self.contents["you"]

    def random(self, limit: int, caller: str) -> int:
        """Draw as `dfrotz -s 1` does. `caller` is the routine's name in the original."""
        self.seed = (self.seed * 0x015A4E35 + 1) % 2**32
        value = (self.seed >> 16 & 0x7FFF) % limit + 1
        emit(event="random", range=limit, value=value, caller=caller)
        return value

    def has_flame(self) -> bool:
        return self.is_lit and "lamp" in self.held + self.contents[self.room]

    def can_see(self) -> bool:
        return self.room not in DARK or self.has_flame()

    def look(self) -> str:
        if not self.can_see():
            return "It is pitch dark."
        things = (f"There is a {thing} here." for thing in self.contents[self.room])
        return "\n".join([self.room, ROOMS[self.room], *things])

    def inventory(self) -> str:
        return "\n  a ".join(["You carry:", *self.held]) if self.held else "Your hands are empty."

    def report(self) -> str:
        return f"You have {self.score} of 50 points, after {self.moves} moves."

    def go(self, direction: str) -> str:
        room = EXITS[self.room].get(direction[0])
        if room is None:
            return "You cannot go that way."
        if room == "Spiral Stair" and self.is_locked:
            return "The door is locked."
        self.room = room
        return self.look()

    def take(self, thing: str) -> str:
        if thing in self.held:
            return "You have that already."
        if thing in ("door", "beacon"):
            return "That will not move."
        self.contents[self.room].remove(thing)
        self.held.insert(0, thing)
        self.score += self.points.pop(thing, 0)
        return "Taken."

    def drop(self, thing: str) -> str:
        if thing not in self.held:
            return "You do not have that."
        self.held.remove(thing)
        self.contents[self.room].insert(0, thing)
        return "Dropped."

    def unlock(self, thing: str) -> str:
        if thing != "door" or not self.is_locked:
            return "That is not locked."
        if "key" not in self.held:
            return "You have no key."
        self.is_locked = False
        self.score += 5
        return "The key turns with a groan."

    def fill(self, thing: str) -> str:
        if "can of oil" not in self.held:
            return "You have no oil."
        if thing != "beacon":
            return "The spout does not fit."
        self.held.remove("can of oil")
        self.is_filled = True
        self.score += 10
        return "You empty the can into the beacon, and the wind takes it from your hand."

    def light(self, thing: str) -> str:
        if thing == "lamp":
            self.is_lit = self.fuel > 0
            return "The lamp burns with a steady flame." if self.is_lit else "The tank is dry."
        if thing != "beacon":
            return "That would not help the ship."
        if not self.is_filled:
            return "The wicks are dry."
        if not self.has_flame():
            return "You have no flame. Out at sea, a bell begins to ring."
        self.score += 20
        self.moves += 1
        self.is_over = True
        return (
            "The wicks catch, and a great beam swings over the water. Slowly, the ship turns away "
            f"from the rocks.\n\n*** You have won ***\n\n{self.report()}"
        )

    def douse(self, thing: str) -> str:
        if thing != "lamp" or not self.is_lit:
            return "That is not burning."
        self.is_lit = False
        return "You pinch out the flame."

    def pass_time(self) -> None:
        self.moves += 1
        if self.is_lit:
            before = self.fuel
            self.fuel = max(0, before - (3 if self.room in OUTDOORS else 1))
            self.is_lit = self.fuel > 0
            if not self.is_lit:
                print("The lamp goes out.")
            elif self.fuel <= 5 < before:
                print("The lamp flickers.")
        if self.room in OUTDOORS and (weather := WEATHER.get(self.random(6, "Weather"))):
            print(weather)
        if self.room == "Cellar" and self.random(3, "Rat") == 1:
            print("Something small scurries behind the barrels.")

    def obey(self, verb: str, noun: str) -> tuple[str, bool]:
        """Give the reply, and whether the command takes a move."""
        handlers = {
            "take": self.take,
            "drop": self.drop,
            "unlock": self.unlock,
            "fill": self.fill,
            "light": self.light,
            "douse": self.douse,
            **dict.fromkeys(["x", "examine", "read"], THINGS.__getitem__),
        }
        if verb in handlers:
            at_hand = self.held + (self.contents[self.room] if self.can_see() else [])
            thing = "can of oil" if noun in ("can", "oil") else noun
            if thing not in at_hand:
                return "You see no such thing.", False
            return handlers[verb](thing), not self.is_over
        if verb in DIRECTIONS:
            return self.go(verb), True
        if verb in ("l", "look"):
            return self.look(), True
        if verb in ("i", "inventory"):
            return self.inventory(), True
        if verb in ("z", "wait"):
            return "Time passes.", True
        if verb == "help":
            return HELP, False
        if verb in ("score", "quit"):
            self.is_over = verb == "quit"
            return self.report(), False
        return "That is not a verb I know." if verb else "Pardon?", False


def main() -> None:
    game = Game()
    print("THE LAST LIGHT\nA very short story. Type HELP for the words that it knows.\n")
    print(game.look())
    while True:
        emit(score=game.score, moves=game.moves, fuel=game.fuel)
        if game.is_over:
            return
        print("\n>", end="", flush=True)
        if not (line := sys.stdin.readline()):
            return
        words = line.lower().split() or [""]
        reply, takes_move = game.obey(words[0], words[-1])
        print(reply)
        if takes_move:
            game.pass_time()


if __name__ == "__main__":
    main()
