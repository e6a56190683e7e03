// Each row of a timeline: its name, what it asks the server for, and how that is painted.

import { get, oneAtATime } from "../api.js";
import { classes, counted, fill, h, tool } from "../dom.js";
import { valueButton } from "../panels/parts.js";
import { Painter } from "./painter.js";

/** @typedef {import("../bench.js").Bench} Bench */
/** @typedef {{element: HTMLElement, update(): void, measure?(): void}} Lane */

/** The widest plot that the server makes. */
const PIXELS_MAX = 8192;

/** Short enough for the margin. @param {number} number */
function scaleText(number) {
  const size = Math.abs(number);
  if (size === Number.MAX_VALUE) return number < 0 ? "-∞" : "∞";
  if (size >= 1e6 || (size > 0 && size < 1e-3)) return number.toExponential(1).replace("+", "");
  return Number.isInteger(number) ? counted(number) : String(Number(number.toPrecision(4)));
}

/**
 * @param {Bench} bench
 * @param {string} kind
 * @param {Child} label
 * @param {(painter: Painter) => void} paint
 * @returns {Lane}
 */
function lane(bench, kind, label, paint) {
  const canvas = h("canvas", { "aria-hidden": "true" });
  const element = h(
    "div",
    { class: `lane ${kind}` },
    h("div", { class: "label" }, label),
    h("div", { class: "paper" }, canvas),
  );
  return {
    element,
    update: () => canvas.clientWidth > 0 && paint(new Painter(canvas, bench.span)),
  };
}

/**
 * A lane with a plot for each run. Until new plots come, the old ones are stretched to fit.
 * @template {Plot} Kind
 * @param {Bench} bench
 * @param {string} kind
 * @param {Child} label
 * @param {{signal: string} | {kind: string}} what
 * @param {(painter: Painter, plots: (Kind | null)[]) => void} paint
 * @returns {Lane}
 */
function plotLane(bench, kind, label, what, paint) {
  let held = { span: bench.span, plots: /** @type {(Kind | null)[]} */ ([]), error: "" };
  const { element, update } = lane(bench, kind, label, (painter) => {
    painter.grid();
    if (held.error) painter.remark(held.error);
    else paint(painter.covering(held.span), held.plots);
  });
  let asked = "";
  const load = oneAtATime(element, async () => {
    const { span, axis } = bench;
    const width = Math.min(element.querySelector("canvas")?.clientWidth ?? 0, PIXELS_MAX);
    if (width === 0 || asked === (asked = `${span.from} ${span.to} ${width}`)) return;
    const answers = await Promise.allSettled(
      bench.runs.map(({ name }, side) => {
        const ahead = bench.shift(side, span.from);
        const shift = span.from + ahead < 0n ? -span.from : ahead;
        const [from, to] = [span.from, span.to].map((unit) => unit + shift);
        return get("plot", { run: name, ...what, axis, from, to, width });
      }),
    );
    // A signal that only one run has is still worth its plot.
    const values = answers.map((answer) =>
      answer.status === "fulfilled" ? answer.value : { error: answer.reason.message },
    );
    const plots = values.map((value) => ("error" in value ? null : value));
    held = { span, plots, error: plots.some(Boolean) ? "" : values[0].error };
    update();
  });
  return {
    element,
    update() {
      update();
      load();
    },
  };
}

/**
 * @param {Bench} bench
 * @param {{signal: string} | {kind: string}} what
 * @param {string} noun
 */
function seekers(bench, what, noun) {
  return [
    tool("‹", `Previous ${noun}`, () => bench.seek(what, "previous")),
    tool("›", `Next ${noun}`, () => bench.seek(what, "next")),
  ];
}

/**
 * @param {Bench} bench
 * @param {() => void} findSignal
 */
export function rulerLane(bench, findSignal) {
  const add = h(
    "button",
    { type: "button", class: "link", onclick: findSignal },
    "+ Plot a signal",
  );
  return lane(bench, "ruler", [add, h("span", { class: "push muted" }, bench.axis)], (painter) =>
    painter.ruler(),
  );
}

/**
 * @param {Bench} bench
 * @param {Verdict} verdict
 */
export function differenceLane(bench, verdict) {
  const apart = verdict.apart.map((range) => range.map(BigInt));
  const count = verdict.is_whole ? counted(verdict.difference_count) : "first only";
  const label = [
    h("span", { class: "name" }, "≠ differences"),
    h("span", { class: "push muted" }, count),
  ];
  return lane(bench, "marks", label, (painter) => {
    painter.grid();
    painter.differences(apart, bench.marks);
  });
}

/**
 * @param {Bench} bench
 * @param {string} kind
 */
export function eventLane(bench, kind) {
  const counts = bench.runs.map((run) =>
    counted(run.events.find((other) => other.kind === kind)?.count ?? 0),
  );
  const label = [
    h("span", { class: "name clip", title: kind }, kind),
    h("span", { class: "push muted" }, [...new Set(counts)].join(" | ")),
    h("span", { class: "tools" }, seekers(bench, { kind }, kind)),
  ];
  /** @type {(painter: Painter, plots: (EventPlot | null)[]) => void} */
  const paint = (painter, plots) => painter.events(plots);
  return plotLane(bench, "marks", label, { kind }, paint);
}

/**
 * @param {Bench} bench
 * @param {string} signal
 * @returns {Lane}
 */
export function signalLane(bench, signal) {
  const name = h("span", { class: "name mono clip", title: signal }, signal);
  const values = h("div", { class: "values" });
  const scale = h("div", { class: "scale" });
  const remove = tool("×", `Remove the plot of ${signal}`, () => bench.togglePlot(signal));
  const tools = h(
    "span",
    { class: "tools push" },
    seekers(bench, { signal }, `change of ${signal}`),
    remove,
  );
  /** @type {(painter: Painter, plots: (SignalPlot | null)[]) => void} */
  const paint = (painter, plots) => {
    if (plots.some((plot) => plot?.is_named)) return painter.states(plots);
    fill(
      scale,
      painter.curves(plots).map((end) => h("span", { title: String(end) }, scaleText(end))),
    );
  };
  const measure = () => {
    const seen = bench.moments.map(
      ({ values }) => values[bench.measured.indexOf(signal)] ?? { error: "" },
    );
    const known = seen.filter((value) => "text" in value);
    const differs = known.length === 2 && known[0].text !== known[1].text;
    const symbol = known.at(0)?.symbol;
    fill(
      name,
      symbol ?? signal,
      symbol && symbol !== signal && h("span", { class: "muted" }, ` ${signal}`),
    );
    fill(
      values,
      seen.map((value, side) => [
        side > 0 &&
          h(
            "span",
            { class: classes("relation", differs && "bad") },
            differs ? "≠" : known.length === 2 && "=",
          ),
        "text" in value
          ? valueButton(bench, side, signal, value.text)
          : h("span", { class: "muted", title: value.error }, "none"),
      ]),
    );
  };
  const { element, update } = plotLane(
    bench,
    "signal",
    [h("div", {}, name, tools), values],
    { signal },
    paint,
  );
  element.append(scale);
  return { element, update, measure };
}
