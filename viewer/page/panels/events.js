// The events before and after the cursor.

import { classes, counted, h, note, table } from "../dom.js";
import { sidePanel } from "./parts.js";

const FIELD_CHARACTERS_MAX = 200;

/** @param {import("../bench.js").Bench} bench */
export function eventsPanel(bench) {
  return sidePanel(bench, "events", "Events", ({ rows }, side) => {
    if (rows.length === 0) return note("This run has no events.");
    const latest = rows.findLastIndex(
      ({ step }) => BigInt(step) <= BigInt(bench.moments[side].step),
    );
    const lines = rows.map(({ step, kind, fields }, index) => {
      const go = {
        type: "button",
        class: "link",
        "data-key": `${step} ${kind}`,
        onclick: () => bench.goToPosition(side, step),
      };
      const data = fields.map(([name, text]) => {
        const cut =
          text.length > FIELD_CHARACTERS_MAX ? `${text.slice(0, FIELD_CHARACTERS_MAX)}…` : text;
        return h("span", { class: "field" }, h("span", { class: "muted" }, `${name} `), cut);
      });
      return h(
        "tr",
        { class: classes(index === latest && "now", index > latest && "later") },
        h("td", { class: "number narrow" }, h("button", go, counted(step))),
        h("td", { class: "narrow" }, kind),
        h("td", { class: "mono wide" }, data),
      );
    });
    return table([["Step", "number"], "Kind", "Data"], lines);
  });
}
