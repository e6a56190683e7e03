// Asks the server what is at the cursor: of one run, or of two in a row of their alignment.

import { get } from "./api.js";

/**
 * Where the cursor is to go. One run goes by `at` alone. Of two, the other follows.
 * @typedef {{row?: bigint, unit?: bigint, at?: string | null, rightAt?: string | null}} Target
 */
/**
 * What the panels and lanes need there.
 * @typedef {{axis: string, parts: string[], signals: string[], find: string}} Needs
 */
/**
 * `at` and `rightAt` are the positions that lead here again.
 * @typedef {object} Sight
 * @property {Moment[]} moments
 * @property {Here | null} here
 * @property {bigint} unit
 * @property {string} at
 * @property {string | null} rightAt
 */

/** The parts that are about both runs at once. */
const PAIR_PARTS = ["signals", "frames"];

/**
 * @param {Run} run
 * @param {Target} target
 * @param {Needs} needs
 * @returns {Promise<Sight>}
 */
export async function lookAtRun(run, target, { axis, parts, signals, find }) {
  const at = target.at ?? "end";
  /** @type {Moment} */
  const moment = await get("moment", {
    run: run.name,
    at,
    axis,
    signal: signals,
    find,
    with: parts,
  });
  return { moments: [moment], here: null, unit: BigInt(moment.unit), at, rightAt: null };
}

/**
 * @param {import("./api.js").Fields} comparison
 * @param {Run[]} runs
 * @param {Target} target
 * @param {Needs} needs
 * @returns {Promise<Sight>}
 */
export async function lookAtPair(comparison, runs, target, { parts, signals, find }) {
  /** @type {Here} */
  const here = await get("differences", {
    ...comparison,
    row: target.row,
    unit: target.unit,
    left_at: target.at,
    right_at: target.rightAt,
    signal: signals,
    find,
    with: parts.filter((part) => PAIR_PARTS.includes(part)),
  });
  /** @type {Promise<Moment>[]} */
  const moments = runs.map((run, side) =>
    get("moment", {
      run: run.name,
      at: here.positions[side],
      signal: here.plotted.map(({ names }) => names[side]),
      with: parts.filter((part) => !PAIR_PARTS.includes(part)),
    }),
  );
  const doesRightLead = Boolean(target.rightAt) || !here.has[0];
  return {
    moments: await Promise.all(moments),
    here,
    unit: BigInt(here.unit),
    at: here.positions[0],
    rightAt: doesRightLead ? here.positions[1] : null,
  };
}
