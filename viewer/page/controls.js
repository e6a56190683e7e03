// The row above the timeline, and the keys that do the same.

import { counted, fill, h, menu, onKeys, tool } from "./dom.js";

/** With Shift, an arrow moves by this share of the timeline. */
const STRIDE = 0.05;

/** @param {NonNullable<Moment["tick"]>} tick */
function tickText({ number, keys }) {
  if (keys === null) return `tick ${counted(number)}`;
  return `tick ${counted(number)} with ${keys === "-" ? "no key" : keys} held`;
}

/**
 * @param {import("./bench.js").Bench} bench
 * @param {() => void} findSignal
 */
export function controls(bench, findSignal) {
  const { axis, runs, verdict } = bench;
  const position = h("input", {
    class: "position",
    "aria-label": "Position",
    spellcheck: "false",
    title: "A step, turn:12, frame:3 or end (g)",
  });
  const where = h("span", { class: "where muted clip" });
  const message = h("span", { class: "warn clip", role: "status" });
  const hasTurns = runs.some((run) => run.turns > 0);

  /** @type {(sign: bigint, isFar?: boolean) => void} */
  const move = (sign, isFar) =>
    isFar ? bench.goToUnit(bench.unit + sign * (bench.span.part(STRIDE) + 1n)) : bench.move(sign);
  const toStart = () => bench.goToStart();
  const toEnd = () => bench.goToEnd();
  const toFirst = () => verdict?.first && bench.goToRow(verdict.first.row, true);
  const fit = () => bench.show(bench.whole);

  position.addEventListener("keydown", ({ key }) => {
    if (key === "Enter") bench.goToPosition(0, position.value);
    if (key === "Enter" || key === "Escape") position.blur();
  });
  bench.on("say", () => fill(message, bench.message));
  bench.on("moment", () => {
    if (document.activeElement !== position) position.value = bench.at ?? "";
    const places = bench.moments.map(({ step, turn, line, tick }, side) => {
      const parts = [
        tick && tickText(tick),
        `step ${counted(step)}`,
        runs[side].turns > 0 && `turn ${counted(turn)}`,
        line && `line ${counted(line)}`,
      ];
      return parts.filter(Boolean).join(", ");
    });
    fill(where, [...new Set(places)].join("  |  "));
  });
  onKeys(
    {
      ArrowLeft: ({ shiftKey }) => move(-1n, shiftKey),
      ArrowRight: ({ shiftKey }) => move(1n, shiftKey),
      Home: toStart,
      End: toEnd,
      "+": () => bench.zoom(0.5),
      "=": () => bench.zoom(0.5),
      "-": () => bench.zoom(2),
      0: fit,
      g: () => position.select(),
      "/": findSignal,
      Escape: () => bench.ask(null),
      ...(hasTurns && { "[": () => bench.goToTurn(false), "]": () => bench.goToTurn(true) }),
      ...(verdict && {
        p: () => bench.goToDifference(false),
        n: () => bench.goToDifference(true),
        f: toFirst,
      }),
    },
    bench.signal,
  );

  const kinds = runs[0].events
    .map(({ kind }) => kind)
    .filter((kind) => !["input", "output"].includes(kind));
  const shared = kinds.filter((kind) =>
    runs.every((run) => run.events.some((other) => other.kind === kind)),
  );
  const axes = [...new Set(["step", ...(hasTurns ? ["turn"] : []), ...shared, axis])];
  /** @param {string} chosen */
  const setAxis = (chosen) => {
    location.hash = bench.address({
      [verdict ? "align" : "axis"]: chosen,
      from: null,
      to: null,
      right_at: null,
    });
  };
  const verb = verdict ? "Align by" : "Count in";
  /** @type {(label: string, ...tools: Child[]) => HTMLElement} */
  const group = (label, ...tools) =>
    h("div", { class: "group", role: "group", "aria-label": label }, tools);

  return h(
    "div",
    { class: "bar controls" },
    group(
      "Move",
      tool("⇤", "Start (Home)", toStart),
      tool("‹", `Previous ${axis} (←)`, () => move(-1n)),
      position,
      tool("›", `Next ${axis} (→)`, () => move(1n)),
      tool("⇥", "End (End)", toEnd),
    ),
    hasTurns &&
      axis !== "turn" &&
      group(
        "Turn",
        tool("‹", "Previous turn ([)", () => bench.goToTurn(false)),
        h("span", {}, "Turn"),
        tool("›", "Next turn (])", () => bench.goToTurn(true)),
      ),
    verdict?.first &&
      group(
        "Difference",
        tool("‹", "Previous difference (p)", () => bench.goToDifference(false)),
        tool("First difference", "First difference (f)", toFirst),
        tool("›", "Next difference (n)", () => bench.goToDifference(true)),
      ),
    where,
    message,
    h("span", { class: "push" }),
    axes.length > 1 &&
      menu(
        verb,
        axes.map((name) => [name, `${verb} ${name}${verdict ? "" : "s"}`]),
        axis,
        setAxis,
      ),
    group(
      "Zoom",
      tool("−", "Zoom out (-)", () => bench.zoom(2)),
      tool("Fit", "Fit the whole run (0)", fit),
      tool("+", "Zoom in (+)", () => bench.zoom(0.5)),
    ),
  );
}
