// The list of runs.

import { get, link, oneAtATime, remember } from "./api.js";
import { blank, counted, fill, h, note, onKeys, table, trouble } from "./dom.js";

/** @param {RunSummary} run */
export function outcomeOf({ outcome }) {
  if (!outcome) return h("span", { class: "warn" }, "◌ incomplete");
  const text = outcome.failed ? `✕ ${outcome.status}` : outcome.status;
  return h("span", { class: outcome.failed && "bad", title: outcome.message }, text);
}

/** @param {RunSummary} run */
export function tagsOf(run) {
  return Object.entries(run.tags).map(([key, value]) => {
    const find = `${key}=${value}`;
    return h(
      "a",
      { class: "chip tag", href: link("runs", { find }), title: `Runs with ${find}` },
      find,
    );
  });
}

/** @param {Visit} visit */
export async function showRuns({ root, parameters, signal }) {
  document.title = "Runs · tracedb";
  /** The last two that were ticked. @type {string[]} */
  let chosen = [];
  const search = h("input", {
    type: "search",
    value: parameters.get("find") ?? "",
    placeholder: "Find by name, machine, outcome or tag",
    "aria-label": "Find runs",
  });
  const count = h("span", { class: "muted", role: "status" });
  const hint = h("span", { class: "muted push" });
  const onclick = () => (location.hash = link("diff", { left: chosen[0], right: chosen[1] }));
  const compare = h("button", { type: "button", class: "primary", onclick }, "Compare");
  const list = h("div", { class: "sheet" });

  const showChoice = () => {
    compare.disabled = chosen.length < 2;
    fill(hint, ["Tick two runs", `${chosen[0]} and…`, chosen.join(" and ")][chosen.length]);
    for (const box of list.querySelectorAll("input")) box.checked = chosen.includes(box.value);
  };
  /** @param {string} name */
  const toggle = (name) => {
    chosen = chosen.includes(name)
      ? chosen.filter((other) => other !== name)
      : [...chosen, name].slice(-2);
    showChoice();
  };
  /** @param {RunSummary} run */
  const row = (run) => {
    const tick = { type: "checkbox", value: run.name, "aria-label": `Compare ${run.name}` };
    const isVerdict = run.machine === "suite";
    const href = isVerdict
      ? link("suites", { suite: run.tags.suite })
      : link("run", { run: run.name });
    const origin = run.fork_of ? `fork of ${run.fork_of.run}` : run.notes.file;
    return h(
      "tr",
      {},
      h("td", { class: "narrow" }, h("input", { ...tick, onchange: () => toggle(run.name) })),
      h("th", { scope: "row" }, h("a", { href }, run.name)),
      h("td", {}, run.machine),
      h("td", { class: "muted" }, origin),
      h("td", { class: "number" }, counted(run.steps)),
      h("td", { class: "number" }, counted(run.turns)),
      h("td", {}, outcomeOf(run)),
      h("td", { class: "muted" }, run.depth),
      h("td", { class: "mono muted", title: run.digest ?? "" }, run.digest?.slice(0, 10)),
      h("td", {}, tagsOf(run)),
    );
  };
  const load = oneAtATime(list, async () => {
    try {
      /** @type {{runs: RunSummary[], found: number, total: number}} */
      const { runs, found, total } = await get("runs", { find: search.value });
      if (total === 0) return fill(root, emptyStore());
      fill(
        count,
        found === total ? counted(total, "run") : `${counted(found)} of ${counted(total, "run")}`,
      );
      /** @type {(string | [string, string])[]} */
      const columns = ["", "Run", "Machine", "Source", ["Steps", "number"], ["Turns", "number"]];
      fill(
        list,
        found > 0
          ? table([...columns, "Outcome", "Depth", "Digest", "Tags"], runs.map(row))
          : note("No run fits."),
        found > runs.length &&
          note(`${counted(found - runs.length)} more. Narrow the search to see them.`),
      );
      showChoice();
    } catch (error) {
      fill(list, trouble(error));
    }
  });

  search.addEventListener("input", () => {
    remember(link("runs", { find: search.value || null }));
    load();
  });
  onKeys({ "/": () => search.focus() }, signal);
  fill(root, h("div", { class: "bar" }, h("h1", {}, "Runs"), search, count, hint, compare), list);
  await load();
}

function emptyStore() {
  const commands =
    "tracedb record zmachine story.z3 --name original --input route.txt\ntracedb import trace.log --name remake";
  return blank(
    "This store has no runs yet",
    h("p", {}, "Record or import one, then reload."),
    h("pre", {}, commands),
  );
}
