// Lays out one run or two: heading, controls, timeline, panels, and the answer to "why".

import { get, link } from "./api.js";
import { Bench, comparisonOf } from "./bench.js";
import { controls } from "./controls.js";
import { counted, fill, h, menu } from "./dom.js";
import { differencesPanel } from "./panels/differences.js";
import { eventsPanel } from "./panels/events.js";
import { framesPanel, machinePanel } from "./panels/machine.js";
import { sideName } from "./panels/parts.js";
import { signalsPanel } from "./panels/signals.js";
import { transcriptPanel } from "./panels/transcript.js";
import { whyPanel } from "./panels/why.js";
import { outcomeOf, tagsOf } from "./runs.js";
import { timeline } from "./timeline/timeline.js";

/** Longer runs are compared up to their first difference, until the user asks for all. */
const EAGER_STEPS_MAX = 20_000_000;
const COLUMNS_MAX = 3;

/** @param {Visit} visit */
export async function showRun(visit) {
  /** @type {[Run, {runs: RunSummary[]}]} */
  const [run, { runs }] = await Promise.all([
    get("run", { run: visit.parameters.get("run") }),
    get("runs"),
  ]);
  document.title = `${run.name} · tracedb`;
  /** @type {[string, string][]} */
  const others = runs.filter(({ name }) => name !== run.name).map(({ name }) => [name, name]);
  const compare = (/** @type {string} */ right) =>
    (location.hash = link("diff", { left: run.name, right }));
  const facts = [
    run.notes.file,
    counted(run.steps, "step"),
    run.turns > 0 && counted(run.turns, "turn"),
  ];
  const heading = h(
    "div",
    { class: "bar heading" },
    h("h1", { class: "clip" }, run.name),
    h("span", { class: "chip" }, run.machine),
    h("span", { class: "muted clip" }, facts.filter(Boolean).join(" · "), " · ", outcomeOf(run)),
    run.fork_of &&
      h(
        "a",
        { href: link("run", { run: run.fork_of.run, at: run.fork_of.step }) },
        `fork of ${run.fork_of.run}`,
      ),
    tagsOf(run),
    h("span", { class: "push" }),
    others.length > 0 && menu("Compare with", [["", "Compare with…"], ...others], "", compare),
  );
  await mount(visit, [run], null, heading);
}

/** @param {Visit} visit */
export async function showDiff(visit) {
  const comparison = comparisonOf(visit.parameters);
  /** @type {Run[]} */
  const runs = await Promise.all(
    [comparison.left, comparison.right].map((run) => get("run", { run })),
  );
  document.title = `${runs[0].name} and ${runs[1].name} · tracedb`;
  const all =
    visit.parameters.get("all") ??
    String(runs.every((run) => BigInt(run.steps) <= EAGER_STEPS_MAX));
  fill(visit.root, h("p", { class: "loading" }, "Comparing…"));
  /** @type {Verdict} */
  const verdict = await get("diff", { ...comparison, all });
  const swapped = link("diff", {
    ...comparison,
    left: comparison.right,
    right: comparison.left,
    swapped: String(!verdict.is_swapped),
  });
  const heading = h(
    "div",
    { class: "bar heading" },
    h(
      "h1",
      { class: "pair" },
      sideName(runs, 0),
      h("span", { class: "muted" }, "and"),
      sideName(runs, 1),
    ),
    h(
      "span",
      { class: `verdict clip ${verdict.equal ? "good" : "bad"}`, title: verdict.headline },
      verdict.equal ? "= " : "≠ ",
      verdict.headline,
    ),
    h("a", { class: "push", href: swapped }, "Swap sides"),
  );
  await mount(visit, runs, verdict, heading);
}

/**
 * @param {Visit} visit
 * @param {Run[]} runs
 * @param {Verdict | null} verdict
 * @param {HTMLElement} heading
 */
async function mount(visit, runs, verdict, heading) {
  const area = h("div", { class: verdict ? "panels two" : "panels" });
  const bench = new Bench(visit, runs, verdict, area);
  const speaks = runs.some((run) =>
    run.events.some(({ kind }) => kind === "input" || kind === "output"),
  );
  const panels = [
    verdict && differencesPanel(bench, verdict),
    speaks && transcriptPanel(bench),
    runs.some((run) => run.replays || run.has_screen) && machinePanel(bench),
    verdict && runs.every((run) => run.has_screen) && framesPanel(bench),
    signalsPanel(bench),
    runs.some((run) => run.events.length > 0) && eventsPanel(bench),
  ].filter((panel) => !!panel);
  const alone = verdict ? 1 : Math.min(COLUMNS_MAX, panels.length) - 1;
  const groups = [...panels.slice(0, alone).map((panel) => [panel]), panels.slice(alone)];
  const columns = groups.map((group) => column(bench, group));

  bench.parts = () => columns.flatMap(({ shown }) => shown().part ?? []);
  bench.on(
    "moment",
    () => bench.moments.length > 0 && columns.forEach(({ shown }) => shown().draw(bench.moments)),
  );
  const findSignal = () => {
    columns.forEach(({ choose }) => choose("signals"));
    area.querySelector("input")?.focus();
  };
  fill(
    area,
    columns.map(({ element }) => element),
  );
  fill(
    visit.root,
    heading,
    controls(bench, findSignal),
    timeline(bench, findSignal),
    area,
    whyPanel(bench),
  );
  await bench.refresh();
}

/**
 * A panel under its title, or several under tabs.
 * @param {Bench} bench
 * @param {Panel[]} panels
 */
function column(bench, panels) {
  const telling = { signal: "signals", frame: "frames", event: "events", draw: "events" };
  const category = /** @type {keyof telling} */ (bench.verdict?.first?.category);
  const fallback =
    bench.runs.some((run) => run.turns > 0) && category !== "frame" ? null : telling[category];
  const named = (/** @type {string | null} */ wanted) => panels.find(({ name }) => name === wanted);
  let shown = named(bench.tab) ?? named(fallback) ?? panels[0];
  const [title, body] = [h("header"), h("div", { class: "body" })];
  const element = h("section", { class: "panel", "data-panel": panels[0].name }, title, body);
  const draw = () => {
    const tab = (/** @type {Panel} */ panel) => {
      const attributes = {
        type: "button",
        "aria-pressed": String(panel === shown),
        "data-key": panel.name,
      };
      return h("button", { ...attributes, onclick: () => choose(panel.name) }, panel.title);
    };
    fill(title, panels.length > 1 ? panels.map(tab) : h("h2", {}, shown.title));
    fill(body, shown.element);
    element.ariaLabel = shown.title;
  };
  /** @param {string} name */
  const choose = (name) => {
    const panel = named(name);
    if (!panel || panel === shown) return;
    shown = panel;
    bench.tab = name;
    draw();
    bench.save();
    bench.refresh();
  };
  draw();
  return { element, choose, shown: () => shown };
}
