"""Find the score of examples/dos, hook its drawing, try two moves from one state, and diff them."""

import asyncio
import sys

import jsonschema
from client import agent, require_replay


async def main() -> None:
    async with agent(sys.argv[2]) as call:
        for tool in (await call.client.list_tools()).tools:
            jsonschema.Draft202012Validator.check_schema(tool.input_schema)

        await call("live_open", machine="dos", program="COINS.COM")
        await call("live_send", lines=["wait key"])
        await call("live_search", value=0, types=["u16"])
        await call("live_save", name="before the coin")
        await call("live_send", lines=["tap right right"])
        await call("live_search", value=100)
        await call("live_click", x=186, y=186)
        [place] = (await call("live_search", value=200))["places"]
        assert place == {"expression": "u16le[0x1ee0]", "values": [0, 100, 200]}

        await call("live_restore", name="before the coin")
        await call("live_watch", signal=place["expression"], name="score")
        await call("live_hook", address="01DD:0120", name="box", arguments=["i16", "i16", "u8"])
        for name, keys, score in [("rich", "right right", 100), ("poor", "right left", 0)]:
            await call("live_restore", name="before the coin")
            moved = await call("live_send", lines=[f"tap {keys}"], read=["score"], screen=True)
            assert moved["values"] == {"score": score} and call.png.startswith(b"\x89PNG")
            await call("live_keep", name=name)
        calls = (await call("live_events", kind="call"))["events"]
        whites = [box["arguments"][:2] for box in calls if box["arguments"][2] == 15]
        assert whites == [[21, 12], [20, 12]] and len({box["caller"] for box in calls}) == 1

        assert (await call("diff", left="rich", right="poor"))["first"]["what"] == "input"
        first = (await call("diff", left="rich", right="poor", only=["score"]))["first"]
        assert (first["what"], first["left"], first["right"]) == ("score", 100, 0), first
        why = await call("why", run="rich", signal="score")
        assert why["step"] == first["left_step"] and why["instruction"].startswith("add"), why

        assert "`files` lists them" in await call.refused("files", folder="..")
    require_replay("rich", "poor")
    print("passed")


asyncio.run(main())
