// The write that gave a value, and where the value came from before that.

import { get, oneAtATime } from "../api.js";
import { counted, fill, h, tool, trouble } from "../dom.js";
import { instructionText, sideName } from "./parts.js";

/** @param {import("../bench.js").Bench} bench */
export function whyPanel(bench) {
  const element = h("aside", {
    class: "why",
    "aria-label": "Why",
    "aria-live": "polite",
    hidden: true,
  });

  /**
   * @param {Cause} cause
   * @param {number} side
   */
  const line = (cause, side) => {
    const value = (/** @type {string} */ text) => h("b", { class: "mono" }, text);
    const isLoaded = BigInt(cause.step) === 0n && !cause.poked;
    let change = ["went from ", value(cause.old ?? ""), " to ", value(cause.new), " at"];
    if (cause.old === null)
      change = [isLoaded ? "has been " : "became ", value(cause.new), isLoaded ? " since" : " at"];
    const place = [
      cause.input !== null && `turn ${counted(cause.turn)}, “${cause.input}”`,
      cause.line && `line ${counted(cause.line)}`,
    ].filter(Boolean);
    const jump = {
      type: "button",
      "data-key": `jump ${cause.signal} ${cause.step}`,
      onclick: () => {
        bench.why = { name: cause.signal, side };
        bench.goToPosition(side, cause.step);
      },
    };
    return h(
      "li",
      {},
      h(
        "div",
        {},
        h(
          "div",
          {},
          h("span", { class: "mono" }, cause.signal),
          " ",
          change,
          ` step ${counted(cause.step)}`,
          place.length > 0 && h("span", { class: "muted" }, ` (${place.join("; ")})`),
        ),
        cause.poked && h("div", { class: "muted" }, "It was set from outside, by a poke."),
        h(
          "div",
          {},
          cause.instruction && instructionText(cause.instruction),
          cause.how && h("span", { class: "muted" }, ` · ${cause.how}`),
        ),
      ),
      h("button", jump, isLoaded ? "Go to the start" : "Go to the write"),
    );
  };

  let shown = "";
  const load = oneAtATime(element, async () => {
    const { why, moments } = bench;
    element.hidden = !why;
    const asked = JSON.stringify(why && [why, moments.at(why.side)?.step]);
    if (shown === (shown = asked) || !why || moments.length === 0) return;
    const { name, side } = why;
    const answer = await get("why", {
      run: bench.runs[side].name,
      signal: name,
      at: moments[side].step,
    }).then(
      (/** @type {Cause[]} */ causes) =>
        h(
          "ol",
          {},
          causes.map((cause) => line(cause, side)),
        ),
      trouble,
    );
    const title = h("div", {}, h("h2", {}, "Why"), bench.verdict && sideName(bench.runs, side));
    fill(
      element,
      title,
      answer,
      tool("×", "Close (Esc)", () => bench.ask(null)),
    );
  });
  bench.on("moment", load);
  // The focus goes to the answer, and from there back to the value.
  let asker = "";
  bench.on("why", async () => {
    const wasInside = element.contains(document.activeElement);
    if (!wasInside) asker = document.activeElement?.getAttribute("data-key") ?? "";
    await load();
    const back = wasInside && document.querySelector(`[data-key="${CSS.escape(asker)}"]`);
    const next = bench.why ? element.querySelector("button") : back;
    if (next instanceof HTMLElement) next.focus();
  });
  return element;
}
