// What the program was told and what it said, around the cursor.

import { classes, h, note } from "../dom.js";
import { sidePanel } from "./parts.js";

/** @param {import("../bench.js").Bench} bench */
export function transcriptPanel(bench) {
  const differing = [0, 1].map((side) => new Set(bench.verdict?.text_turns[side]));
  return sidePanel(bench, "transcript", "Transcript", ({ rows, has_earlier, has_later }, side) => {
    const [{ step, turn: now }, hasTurns] = [bench.moments[side], bench.runs[side].turns > 0];
    const turns = [...new Set(rows.map(({ turn }) => turn))].map((turn) => {
      const said = rows.filter((row) => row.turn === turn);
      const lines = said.map(({ kind, text, step: at }, index) => {
        // The prompt that ends a reply is shown with the next input instead.
        const isLast = hasTurns && kind === "output" && index === said.length - 1;
        const kept = isLast ? text.replace(/\s*\n?>? *$/, "") : text;
        const isLate = BigInt(at) > BigInt(step);
        return h("span", { class: classes(kind, isLate && "later", !hasTurns && !isLate && "now") }, kept);
      });
      if (!hasTurns) return h("pre", { class: "plain" }, lines);
      const differs = differing[side].has(turn);
      const go = { type: "button", title: `Go to turn ${turn}`, "data-key": `turn ${turn}`, tabindex: Math.abs(turn - now) > 1 && "-1" };
      return h("div", { class: classes("turn", turn === now && "now") },
        h("button", { ...go, class: classes(differs && "bad"), onclick: () => bench.goToPosition(side, `turn:${turn}`) }, differs && "≠ ", String(turn)),
        h("pre", {}, lines),
      );
    });
    return [has_earlier && note("Move the cursor back for more."), rows.length > 0 ? turns : note("This run says nothing."), has_later && note("Move the cursor on for more.")];
  });
}
