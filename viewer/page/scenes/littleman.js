// A littleman program: its grid with men, pipes and displays, and what each of them holds.

import { classes, counted, h, note, table } from "../dom.js";
import { valueButton } from "../panels/parts.js";

const ARROWS = { east: "→", south: "↓", west: "←", north: "↑" };
const LISTED_MAX = 60;
const MARKERS_MAX = 3000;
/** A larger grid is shown around its first man, in cells. */
const SIDE_MAX = 600;

/** @typedef {import("../bench.js").Bench} Bench */

/**
 * Not every engine can number the men of a room that splits them, but each knows their order there.
 * @param {Man[]} men
 */
function namesOf(men) {
  /** @type {Map<number, number>} */
  const seen = new Map();
  return men.map(({ number, room }) => {
    const place = seen.get(room) ?? 0;
    seen.set(room, place + 1);
    return number === null ? `room[${room}].man[${place}]` : `man[${number}]`;
  });
}

/**
 * @param {GridScene["displays"][0]} display
 * @param {string[]} palette
 */
function pixelsOf({ width, height, front }, palette) {
  const canvas = h("canvas", {
    width: String(width),
    height: String(height),
    role: "img",
    "aria-label": "A display",
  });
  const pen = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
  front.forEach((row, y) =>
    [...row].forEach((digit, x) => {
      pen.fillStyle = palette[parseInt(digit, 16)];
      pen.fillRect(x, y, 1, 1);
    }),
  );
  return canvas;
}

/**
 * @param {Bench} bench
 * @param {number} side
 * @param {GridScene} scene
 * @param {string[]} names
 */
function grid(bench, side, { origin, rows, rooms, men, pipes, displays, palette }, names) {
  const size = [rows.reduce((most, row) => Math.max(most, row.length), 0), rows.length];
  const [left, top] = origin.map((start, axis) => {
    const centre = (men.at(0)?.pos[axis] ?? start) - start;
    return start + Math.max(Math.min(centre - SIDE_MAX / 2, size[axis] - SIDE_MAX), 0);
  });
  const text = rows
    .slice(top - origin[1])
    .slice(0, SIDE_MAX)
    .map((row) => row.slice(left - origin[0]).slice(0, SIDE_MAX));
  /** @type {(element: HTMLElement, cell: Point, size?: Point) => Child} */
  const put = (element, [x, y], [width, height] = [1, 1]) => {
    Object.entries({ x: x - left, y: y - top, width, height }).forEach(([name, cells]) =>
      element.style.setProperty(`--${name}`, String(cells)),
    );
    element.classList.add("over");
    element.tabIndex = -1;
    return (
      Math.min(x - left, y - top) >= 0 &&
      Math.max(x - left + width, y - top + height) <= SIDE_MAX &&
      element
    );
  };
  const floors = rooms
    .slice(0, MARKERS_MAX)
    .map(({ min, max }) =>
      put(h("div", { class: "room" }), min, [max[0] - min[0] + 1, max[1] - min[1] + 1]),
    );
  const screens = displays.map((display) =>
    put(
      pixelsOf(display, palette),
      [display.min[0] + 1, display.min[1] + 1],
      [display.width, display.height],
    ),
  );
  const parcels = pipes.flatMap(({ path, values }, pipe) =>
    values.map(({ slot, value }) => ({ pipe, slot, value, cell: path[slot] })),
  );
  const carried = parcels.slice(0, MARKERS_MAX).map(({ pipe, slot, value, cell }) => {
    const marker = valueButton(bench, side, `pipe[${pipe}].slot[${slot}]`, "●", "parcel");
    marker.title = `${value} in pipe ${pipe}`;
    return put(marker, cell);
  });
  const walkers = men.slice(0, MARKERS_MAX).map(({ pos, heading, halted, a, b }, index) => {
    const marker = valueButton(
      bench,
      side,
      `${names[index]}.heading`,
      halted ? "■" : ARROWS[heading],
      "man",
    );
    marker.title = `${names[index]}: A ${a}, B ${b}`;
    return put(marker, pos);
  });
  return h(
    "div",
    { class: classes("grid", size[0] <= 44 && size[1] <= 24 && "roomy") },
    floors,
    h("pre", {}, text.join("\n")),
    screens,
    carried,
    walkers,
  );
}

/**
 * @param {Bench} bench
 * @param {number} side
 * @param {GridScene} scene
 */
export function gridScene(bench, side, scene) {
  const names = namesOf(scene.men);
  const men = scene.men.slice(0, LISTED_MAX).map((man, index) => {
    /** @param {"a" | "b" | "backpack"} field */
    const cell = (field) =>
      h(
        "td",
        { class: "number" },
        valueButton(bench, side, `${names[index]}.${field}`, String(man[field])),
      );
    return h(
      "tr",
      {},
      h("th", { scope: "row", class: "mono" }, names[index]),
      h("td", { class: "mono" }, `[${man.pos}] ${man.halted ? "halted" : ARROWS[man.heading]}`),
      cell("a"),
      cell("b"),
      cell("backpack"),
    );
  });
  const busy = scene.pipes
    .map(({ values }, pipe) => ({ values, pipe }))
    .filter(({ values }) => values.length > 0);
  const pipes = busy.slice(0, LISTED_MAX).map(({ values, pipe }) => {
    const held = values
      .slice(-LISTED_MAX)
      .map(({ slot, value }) =>
        valueButton(bench, side, `pipe[${pipe}].slot[${slot}]`, String(value), "field"),
      );
    return h(
      "tr",
      {},
      h("th", { scope: "row", class: "mono narrow" }, `pipe[${pipe}]`),
      h("td", { class: "wide" }, values.length > LISTED_MAX && "… ", held),
    );
  });
  return h(
    "div",
    { class: "works" },
    grid(bench, side, scene, names),
    h(
      "div",
      { class: "holdings" },
      men.length > 0
        ? table(["Man", "At", ["A", "number"], ["B", "number"], ["Backpack", "number"]], men)
        : note("No man is left."),
      scene.men.length > men.length && note(`${counted(scene.men.length - men.length)} more men.`),
      pipes.length > 0 && table(["Pipe", "Holds, the next to leave last"], pipes),
    ),
  );
}
