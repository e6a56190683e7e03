// The state of one run or two under one cursor. All of it is in the address.

import { get, link, oneAtATime, remember } from "./api.js";
import { Span, clamp, lastUnit, positionOf } from "./axis.js";

/** The closest zoom. */
const UNITS_MIN = 8n;
/** What tells the server how to compare. */
const OPTIONS = ["align", "all", "suite"];

/** @param {URLSearchParams} parameters */
export function comparisonOf(parameters) {
  return Object.fromEntries(
    ["left", "right", ...OPTIONS].map((name) => [name, parameters.get(name)]),
  );
}

/** @typedef {"moment" | "span" | "plots" | "why" | "say"} Topic */

export class Bench {
  /** One for each run, once the first has come. @type {Moment[]} */
  moments = [];
  /** The signals whose values those hold. @type {string[]} */
  measured = [];
  /** What differs at the cursor. @type {Here | null} */
  here = null;
  /** Where the cursor is, on the left's axis. */
  unit = 0n;
  message = "";
  /** What the panels in sight need of a moment. @type {() => string[]} */
  parts = () => [];
  #events = new EventTarget();

  /**
   * @param {Visit} visit
   * @param {Run[]} runs
   * @param {Verdict | null} verdict
   * @param {HTMLElement} element
   */
  constructor({ parameters, signal }, runs, verdict, element) {
    this.runs = runs;
    this.verdict = verdict;
    this.signal = signal;
    this.comparison = comparisonOf(parameters);
    this.axis = verdict?.align ?? parameters.get("axis") ?? runs[0].axis;
    this.offsets = (verdict?.offsets ?? [[0, 0]]).map((pair) => pair.map(BigInt));
    this.marks = (verdict?.marks ?? []).map(BigInt);

    const first = this.offsets[0][0];
    const ends = runs.map((run, side) => lastUnit(run, this.axis) - this.shift(side));
    this.whole = new Span(
      first,
      ends.reduce((most, end) => (end > most ? end : most), first),
    );
    const [from, to] = ["from", "to"].map((name) => parameters.get(name) ?? "");
    const isZoomed = /^\d+$/.test(from) && /^\d+$/.test(to);
    this.span = isZoomed
      ? this.whole.within(BigInt(from), BigInt(to) - BigInt(from) + 1n)
      : this.whole;

    const start = verdict?.first && !parameters.has("at") ? this.positionsOf(verdict.first) : [];
    this.at = parameters.get("at") ?? start[0] ?? "end";
    /** The right's position, where it is not simply the one that goes with the left's. */
    this.rightAt = parameters.get("right_at") ?? start.at(1) ?? null;
    this.plots = parameters.has("plot")
      ? parameters.getAll("plot").filter(Boolean)
      : this.suggested();
    this.find = parameters.get("find") ?? "";
    this.tab = parameters.get("tab");
    const asked = parameters.get("why");
    const side = parameters.get("why_side") === "right" && verdict ? 1 : 0;
    /** @type {{name: string, side: number} | null} */
    this.why = asked ? { name: asked, side } : null;
    this.refresh = oneAtATime(element, () => this.#load());
  }

  /**
   * @param {Topic} topic
   * @param {() => void} listener
   */
  on(topic, listener) {
    this.#events.addEventListener(topic, listener);
  }

  /**
   * @param {Topic} topic
   * @param {boolean} [isJump]
   */
  #changed(topic, isJump) {
    this.save(isJump);
    this.#events.dispatchEvent(new Event(topic));
  }

  /** @param {boolean} [isJump] */
  save(isJump) {
    if (!this.signal.aborted) remember(this.address(), isJump);
  }

  /** @param {import("./api.js").Fields} changes */
  address(changes = {}) {
    const isZoomed = this.span.length < this.whole.length;
    const isSuggested = this.plots.join("\n") === this.suggested().join("\n");
    const axis = this.axis === this.runs[0].axis ? null : this.axis;
    return link(this.verdict ? "diff" : "run", {
      ...(this.verdict ? this.comparison : { run: this.runs[0].name, axis }),
      at: this.at,
      right_at: this.rightAt,
      from: isZoomed ? this.span.from : null,
      to: isZoomed ? this.span.to : null,
      plot: isSuggested ? null : this.plots.length > 0 ? this.plots : "",
      tab: this.tab,
      find: this.find || null,
      why: this.why?.name,
      why_side: this.why?.side ? "right" : null,
      ...changes,
    });
  }

  suggested() {
    return (this.verdict ?? this.runs[0]).suggested;
  }

  /**
   * How far a side's units are ahead of the left's: at the start, or at one of the left's units.
   * @param {number} side
   * @param {bigint} [unit]
   */
  shift(side, unit = 0n) {
    return side === 0
      ? 0n
      : (this.offsets.findLast(([from]) => from <= unit) ?? this.offsets[0])[1];
  }

  async #load() {
    const [left, right] = this.runs;
    const [parts, measured, wanted] = [this.parts(), [...this.plots], [this.at, this.rightAt]];
    const fields = {
      axis: this.axis,
      signal: measured,
      find: this.find,
      with: parts.filter((part) => part !== "frames"),
    };
    try {
      /** @type {Moment[]} */
      const moments = [await get("moment", { ...fields, run: left.name, at: this.at })];
      let unit = BigInt(moments[0].unit);
      if (right) {
        const at = wanted[1] ?? positionOf(right, this.axis, unit + this.shift(1, unit));
        const listed =
          moments[0].signals && "rows" in moments[0].signals ? moments[0].signals.rows : [];
        moments.push(
          await get("moment", {
            ...fields,
            run: right.name,
            at,
            only: listed.map(({ name }) => name),
          }),
        );
        const beyond = BigInt(moments[1].unit) - this.shift(1, unit);
        if (BigInt(moments[0].step) === BigInt(left.steps) && beyond > unit) unit = beyond;
        const frames = parts.includes("frames") ? { at: wanted[0], right_at: at } : {};
        this.here = await get("differences", {
          ...this.comparison,
          all: String(this.verdict?.is_whole),
          unit,
          ...frames,
        });
      }
      [this.moments, this.measured] = [moments, measured];
      // The user may have moved on meanwhile.
      if (wanted[0] === this.at && wanted[1] === this.rightAt) this.#place(unit);
    } catch (error) {
      this.say(error instanceof Error ? error.message : String(error));
      const step = this.moments.at(0)?.step ?? "end";
      if (this.at === String(step) && this.rightAt === null) return;
      [this.at, this.rightAt] = [String(step), null];
      await this.#load();
    }
    this.#events.dispatchEvent(new Event("moment"));
  }

  /** Puts the cursor at a unit, and keeps it in sight. @param {bigint} unit */
  #place(unit) {
    const hasMoved = unit !== this.unit;
    this.unit = clamp(unit, this.whole.from, this.whole.to);
    const isLost = hasMoved && this.#hasBeenPlaced && !this.span.holds(this.unit);
    this.#hasBeenPlaced = true;
    this.show(
      isLost ? this.whole.within(this.unit - this.span.length / 2n, this.span.length) : this.span,
    );
  }

  /** A link may show a span that its cursor is not in. */
  #hasBeenPlaced = false;

  /** @param {string} message */
  say(message) {
    this.message = message;
    this.#events.dispatchEvent(new Event("say"));
  }

  /**
   * @param {string[]} positions The left's, and perhaps the right's.
   * @param {boolean} [isJump] Whether Back should return here.
   */
  goTo([at, rightAt], isJump = false) {
    [this.at, this.rightAt] = [at, rightAt ?? null];
    this.say("");
    this.save(isJump);
    this.refresh();
  }

  /** @param {bigint} wanted */
  goToUnit(wanted, isJump = false) {
    const unit = clamp(wanted, this.whole.from, this.whole.to);
    const sides = unit > lastUnit(this.runs[0], this.axis) ? this.runs : this.runs.slice(0, 1);
    this.goTo(
      sides.map((run, side) => positionOf(run, this.axis, unit + this.shift(side, unit))),
      isJump,
    );
    this.#place(unit);
  }

  /**
   * Goes to a position of either run. The other follows.
   * @param {number} side
   * @param {Whole} position
   */
  async goToPosition(side, position) {
    if (side === 0) return this.goTo([String(position)], true);
    /** @type {Moment} */
    const { unit } = await get("moment", {
      run: this.runs[side].name,
      at: position,
      axis: this.axis,
    });
    const ours = BigInt(unit) - this.shift(side, BigInt(unit) - this.shift(side, this.unit));
    this.goTo([positionOf(this.runs[0], this.axis, ours), String(position)], true);
  }

  /**
   * Where each run was compared. One that ends early is shown at its end.
   * @param {Difference} difference
   */
  positionsOf({ steps, unit }) {
    const ours = BigInt(unit);
    const units = this.axis === "step" ? steps.map(BigInt) : [ours, ours + this.shift(1, ours)];
    return this.runs.map((run, side) => positionOf(run, this.axis, units[side]));
  }

  /** @param {boolean} isForward */
  goToDifference(isForward) {
    const unit = isForward
      ? this.marks.find((mark) => mark > this.unit)
      : this.marks.findLast((mark) => mark < this.unit);
    if (unit === undefined) this.say(`No ${isForward ? "later" : "earlier"} difference is known.`);
    else this.goToUnit(unit, true);
  }

  /** @param {boolean} isForward */
  async goToTurn(isForward) {
    await this.refresh();
    const turn = (this.moments.at(0)?.turn ?? 0) + (isForward ? 1 : -1);
    this.goTo([positionOf(this.runs[0], "turn", BigInt(turn))]);
  }

  /**
   * Goes to the left's next or previous change of a signal, or event of a kind.
   * @param {{signal: string} | {kind: string}} what
   * @param {"next" | "previous"} direction
   */
  async seek(what, direction) {
    try {
      /** @type {{step: Whole | null}} */
      const { step } = await get("seek", {
        run: this.runs[0].name,
        at: this.at,
        direction,
        ...what,
      });
      if (step === null)
        this.say(
          `There is no ${direction} ${"kind" in what ? what.kind : `change of ${what.signal}`}.`,
        );
      else this.goTo([String(step)]);
    } catch (error) {
      this.say(error instanceof Error ? error.message : String(error));
    }
  }

  /** @param {Span} span */
  show(span) {
    this.span = span;
    this.#changed("span");
  }

  /**
   * @param {number} factor Below 1 to see less.
   * @param {bigint} [around] The unit that stays in place.
   */
  zoom(factor, around = this.unit) {
    const wanted = this.span.part(factor) + (factor > 1 ? 1n : 0n);
    const length = wanted < UNITS_MIN ? UNITS_MIN : wanted;
    const share = this.span.holds(around) ? this.span.middle(around) : 0.5;
    this.show(this.whole.within(around - new Span(1n, length).part(share), length));
  }

  /** @param {string} name */
  togglePlot(name) {
    this.plots = this.plots.includes(name)
      ? this.plots.filter((other) => other !== name)
      : [...this.plots, name];
    this.#changed("plots");
    this.refresh();
  }

  /** @param {{name: string, side: number} | null} question */
  ask(question) {
    this.why = question;
    this.#changed("why");
  }

  /** @param {string} text */
  search(text) {
    this.find = text;
    this.save();
    this.refresh();
  }
}
