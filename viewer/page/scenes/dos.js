// A PC: its screen, its registers and the code that comes next.

import { classes, h } from "../dom.js";
import { valueButton } from "../panels/parts.js";

/**
 * @param {import("../bench.js").Bench} bench
 * @param {number} side
 * @param {PcScene} scene
 * @param {Child} screen
 */
export function pcScene(bench, side, scene, screen) {
  /** @type {(part: "registers" | "flags", digits: number) => Child} */
  const cells = (part, digits) =>
    Object.entries(scene[part]).map(([name, value]) => {
      const differs = bench.differs(side, name);
      const text = value.toString(16).toUpperCase().padStart(digits, "0");
      return h(
        "div",
        { class: classes(differs && "differs") },
        h("dt", {}, name),
        h(
          "dd",
          {},
          valueButton(bench, side, name, text),
          differs && h("span", { class: "bad" }, "≠"),
        ),
      );
    });
  const code = scene.code.map(({ place, text }) =>
    h("li", { class: "clip" }, h("span", { class: "muted" }, place), `  ${text}`),
  );
  return h(
    "div",
    { class: "pc" },
    screen,
    h(
      "div",
      { class: "processor" },
      h(
        "dl",
        { class: "registers", "aria-label": "Registers, in hexadecimal" },
        cells("registers", 4),
      ),
      h("dl", { class: "registers flags", "aria-label": "Flags" }, cells("flags", 1)),
      h("ol", { class: "code", "aria-label": "The next instructions" }, code),
    ),
  );
}
