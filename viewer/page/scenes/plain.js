// A machine that the page has no drawing for: its screen, and its scene's values as they come.

import { h } from "../dom.js";

/**
 * @param {unknown} value
 * @returns {value is object}
 */
function isCompound(value) {
  return typeof value === "object" && value !== null;
}

/**
 * @param {unknown} value
 * @returns {Child}
 */
function plainly(value) {
  if (!isCompound(value)) return String(value);
  if (Array.isArray(value) && !value.some(isCompound)) {
    return value.join(value.some((item) => typeof item === "string") ? "\n" : " ");
  }
  const entries = Object.entries(value).map(([name, inner]) => [
    h("dt", {}, name),
    h("dd", {}, plainly(inner)),
  ]);
  return h("dl", {}, entries);
}

/**
 * @param {Child} next The next instruction.
 * @param {Child} screen
 * @param {unknown} scene Any JSON.
 */
export function plainScene(next, screen, scene) {
  return [
    next,
    screen && h("div", { class: "pictures" }, screen),
    scene !== null && h("div", { class: "plain-scene mono" }, plainly(scene)),
  ];
}
