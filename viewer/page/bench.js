// The state of one run or two under one cursor. All of it is in the address.

import { get, link, oneAtATime, remember } from "./api.js";
import { Span, clamp, lastUnit, positionOf } from "./axis.js";
import { lookAtPair, lookAtRun } from "./look.js";

/** The closest zoom. */
const UNITS_MIN = 8n;
/** What tells the server how to compare. */
const OPTIONS = ["align", "all", "suite", "swapped"];

/** @param {URLSearchParams} parameters */
export function comparisonOf(parameters) {
  return Object.fromEntries(
    ["left", "right", ...OPTIONS].map((name) => [name, parameters.get(name)]),
  );
}

/** @typedef {import("./look.js").Target} Target */
/** @typedef {"moment" | "span" | "plots" | "why" | "say"} Topic */

export class Bench {
  /** One for each run, once the first has come. @type {Moment[]} */
  moments = [];
  /** The signals whose values those hold. @type {string[]} */
  measured = [];
  /** What differs at the cursor. @type {Here | null} */
  here = null;
  /** Where the cursor is on the timeline. */
  unit = 0n;
  /** With two runs, its row of their alignment. Several rows may share a unit. */
  row = 0n;
  message = "";
  /** What the panels in sight need of a moment. @type {() => string[]} */
  parts = () => [];
  #events = new EventTarget();
  /** Where the cursor is to be. @type {Target} */
  #target;
  /** The last target that was reached. @type {Target | null} */
  #reached = null;
  /** Whether Back should undo the move that is under way. */
  #isJump = false;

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
    /** What the server needs to know which comparison is meant. */
    this.pair = { ...this.comparison, all: String(verdict?.is_whole) };
    this.axis = verdict?.align ?? parameters.get("axis") ?? runs[0].axis;
    this.whole = verdict
      ? new Span(BigInt(verdict.whole[0]), BigInt(verdict.whole[1]))
      : new Span(0n, lastUnit(runs[0], this.axis));
    const [from, to] = ["from", "to"].map((name) => parameters.get(name) ?? "");
    const isZoomed = /^\d+$/.test(from) && /^\d+$/.test(to);
    this.span = isZoomed
      ? this.whole.within(BigInt(from), BigInt(to) - BigInt(from) + 1n)
      : this.whole;

    this.at = parameters.get("at");
    /** The right's position, where it is not simply the one that goes with the left's. */
    this.rightAt = verdict && parameters.get("right_at");
    this.#target = this.at || this.rightAt ? { at: this.at, rightAt: this.rightAt } : this.#home();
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

  /** The first difference, or else the end. @returns {Target} */
  #home() {
    return this.verdict?.first ? { row: BigInt(this.verdict.first.row) } : { at: "end" };
  }

  /**
   * Whether the comparison has a signal of one run differ at the cursor.
   * @param {number} side
   * @param {string} name
   */
  differs(side, name) {
    return this.here?.differing[side].includes(name) ?? false;
  }

  async #load() {
    const target = this.#target;
    const needs = {
      axis: this.axis,
      parts: this.parts(),
      signals: [...this.plots],
      find: this.find,
    };
    try {
      const sight = this.verdict
        ? await lookAtPair(this.pair, this.runs, target, needs)
        : await lookAtRun(this.runs[0], target, needs);
      this.moments = sight.moments;
      this.here = sight.here;
      this.measured = needs.signals;
      this.#reached = target;
      // The user may have moved on meanwhile.
      if (target === this.#target) this.#arrive(sight);
    } catch (error) {
      this.say(error instanceof Error ? error.message : String(error));
      if (target === this.#reached || target !== this.#target) return;
      this.#reached ??= this.#home();
      this.#target = this.#reached;
      await this.#load();
    }
    this.#events.dispatchEvent(new Event("moment"));
  }

  /** @param {import("./look.js").Sight} sight */
  #arrive({ here, unit, at, rightAt }) {
    this.at = at;
    this.rightAt = rightAt;
    this.row = BigInt(here?.row ?? 0);
    this.save(this.#isJump);
    this.#isJump = false;
    this.#place(unit);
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
   * @param {Target} target
   * @param {boolean} isJump Whether Back should return here.
   */
  #goTo(target, isJump) {
    this.#target = target;
    this.#isJump ||= isJump;
    this.say("");
    this.refresh();
  }

  /** @param {bigint} wanted */
  goToUnit(wanted, isJump = false) {
    const unit = clamp(wanted, this.whole.from, this.whole.to);
    this.#goTo(this.verdict ? { unit } : { at: positionOf(this.runs[0], this.axis, unit) }, isJump);
    this.#place(unit);
  }

  /** @param {Whole | bigint} wanted */
  goToRow(wanted, isJump = false) {
    this.row = clamp(BigInt(wanted), 0n, BigInt(this.verdict?.last_row ?? 0));
    this.#goTo({ row: this.row }, isJump);
  }

  /**
   * Goes to a position of either run. The other follows.
   * @param {number} side
   * @param {Whole} position
   */
  goToPosition(side, position, isJump = true) {
    this.#goTo(side === 0 ? { at: String(position) } : { rightAt: String(position) }, isJump);
  }

  /** Goes to the next moment of either run, or to the one before. @param {bigint} sign */
  move(sign) {
    if (this.verdict) this.goToRow(this.row + sign);
    else this.goToUnit(this.unit + sign);
  }

  goToStart() {
    if (this.verdict) this.goToRow(0);
    else this.goToUnit(this.whole.from);
  }

  goToEnd() {
    if (this.verdict) this.goToRow(this.verdict.last_row);
    else this.goToUnit(this.whole.to);
  }

  /** @param {boolean} isForward */
  goToDifference(isForward) {
    const rows = this.verdict?.marked_rows ?? [];
    const row = isForward
      ? rows.find((mark) => BigInt(mark) > this.row)
      : rows.findLast((mark) => BigInt(mark) < this.row);
    if (row === undefined) this.say(`No ${isForward ? "later" : "earlier"} difference is known.`);
    else this.goToRow(row, true);
  }

  /** @param {boolean} isForward */
  async goToTurn(isForward) {
    const sign = isForward ? 1n : -1n;
    if (this.axis === "turn") return this.move(sign);
    await this.refresh();
    // The turns are the left's, for as long as it has any.
    const isAtLastTurn = this.moments.at(0)?.turn === this.runs[0].turns;
    const side = this.here && isAtLastTurn && (isForward || !this.here.has[0]) ? 1 : 0;
    const turn = BigInt(this.moments.at(side)?.turn ?? 0) + sign;
    this.goToPosition(side, positionOf(this.runs[side], "turn", turn), false);
  }

  /**
   * Goes to one run's next or previous change of a signal, or event of a kind.
   * @param {number} side
   * @param {{signal: string} | {kind: string}} what
   * @param {"next" | "previous"} direction
   */
  async seek(side, what, direction) {
    try {
      await this.refresh();
      const from = { run: this.runs[side].name, at: this.moments[side].step };
      /** @type {{step: Whole | null}} */
      const { step } = await get("seek", { ...from, direction, ...what });
      const sought = "kind" in what ? what.kind : `change of ${what.signal}`;
      if (step === null) this.say(`There is no ${direction} ${sought}.`);
      else this.goToPosition(side, step, false);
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
