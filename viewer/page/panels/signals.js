// Every stored signal at the cursor, and the choice of what to plot.

import { classes, counted, fill, h, note, table, trouble } from "../dom.js";
import { sideName, valueButton } from "./parts.js";

/**
 * @param {import("../bench.js").Bench} bench
 * @returns {Panel}
 */
export function signalsPanel(bench) {
  const [{ signal_count, replays }] = bench.runs;
  const search = h("input", {
    type: "search",
    value: bench.find,
    spellcheck: "false",
    placeholder:
      signal_count > 0 ? `Find among ${counted(signal_count, "signal")}` : "An expression",
    "aria-label": "Find a signal",
    oninput: () => bench.search(search.value),
  });
  const list = h("div", { class: "scroll signals" });
  /** The stored signal that the search names, or else its text as an expression. */
  let typed = "";
  search.addEventListener("keydown", async ({ key }) => {
    if (key === "Escape") search.blur();
    if (key !== "Enter") return;
    await bench.refresh();
    if (typed && !bench.plots.includes(typed)) bench.togglePlot(typed);
  });

  /**
   * @param {SignalRow | undefined} row
   * @param {number} side
   */
  const valueCell = (row, side) => {
    const mark =
      row?.changed &&
      h(
        "span",
        { class: "changed", title: "It has just changed", role: "img", "aria-label": "changed" },
        "•",
      );
    return h(
      "td",
      { class: "reading" },
      row
        ? [mark, valueButton(bench, side, row.name, row.text)]
        : h("span", { class: "muted" }, "none"),
    );
  };

  /** @param {Moment[]} moments */
  const draw = (moments) => {
    const [left, right] = moments.map(({ signals }) => signals);
    if (!left) return;
    if ("error" in left) return fill(list, trouble(left.error));
    const theirs = new Map(
      right && "rows" in right ? right.rows.map((row) => [row.name, row]) : [],
    );
    const wanted = bench.find.trim();
    typed =
      (left.rows.find(({ name, symbol }) => [name, symbol].includes(wanted)) ?? left.rows.at(0))
        ?.name ?? wanted;
    const lines = left.rows.map((row) => {
      const { name, symbol, note: about } = row;
      const other = theirs.get(name);
      const differs = other && other.text !== row.text;
      const tick = {
        type: "checkbox",
        checked: bench.plots.includes(name),
        "aria-label": `Plot ${name}`,
        title: "Plot it",
        "data-key": `plot ${name}`,
      };
      const aside = [symbol && symbol !== name && name, !symbol && about].filter(Boolean).join(" ");
      return h(
        "tr",
        { class: classes(differs && "differs") },
        h(
          "td",
          { class: "narrow" },
          h("input", { ...tick, onchange: () => bench.togglePlot(name) }),
        ),
        h(
          "th",
          { scope: "row", title: `${name}: ${counted(row.changes, "change")}` },
          h("span", { class: "mono" }, symbol ?? name),
          aside && h("span", { class: "muted" }, ` ${aside}`),
        ),
        valueCell(row, 0),
        right && [h("td", { class: "narrow bad" }, differs && "≠"), valueCell(other, 1)],
      );
    });
    const sheet = table(["Plot", "Signal", ...(right ? ["", "", ""] : ["Value"])], lines);
    if (right)
      [2, 4].forEach((column, side) =>
        sheet.rows[0].cells[column].append(sideName(bench.runs, side)),
      );
    const replayed =
      replays &&
      ` ${wanted ? "Press Enter to plot it" : "Type a register or an expression, and press Enter to plot it"} by replay.`;
    fill(
      list,
      left.stale && note("This step has no sample. These are the values of the last one."),
      lines.length > 0
        ? sheet
        : note(wanted ? "No stored signal fits." : "This run stores no signals.", replayed),
      left.left_out > 0 && note(`${counted(left.left_out)} more. Search to find them.`),
    );
  };
  return {
    name: "signals",
    title: "Signals",
    part: "signals",
    element: h("div", { class: "searchable" }, search, list),
    draw,
  };
}
