// The machine at the cursor, and two screens over each other.

import { fill, h, note, trouble } from "../dom.js";
import { gridScene } from "../scenes/littleman.js";
import { pcScene } from "../scenes/dos.js";
import { plainScene } from "../scenes/plain.js";
import { storyScene } from "../scenes/zmachine.js";
import { instructionText, sideName, sidePanel } from "./parts.js";

/** A frame up to this width is enlarged, and keeps its pixels sharp. */
const COARSE_WIDTH_MAX = 320;

/** @typedef {import("../bench.js").Bench} Bench */

/**
 * @param {Picture} picture
 * @param {string} alt
 */
function screen({ width, height, png }, alt) {
  const image = h("img", {
    class: width <= COARSE_WIDTH_MAX ? "screen coarse" : "screen",
    src: png,
    alt,
    width: String(width),
    height: String(height),
    decoding: "sync",
  });
  image.addEventListener("pointermove", ({ offsetX, offsetY }) => {
    const [x, y] = [
      (offsetX / image.clientWidth) * width,
      (offsetY / image.clientHeight) * height,
    ].map(Math.floor);
    image.title = `x ${x}, y ${y} of ${width}×${height}`;
  });
  return image;
}

/** @param {Bench} bench */
export function machinePanel(bench) {
  return sidePanel(bench, "machine", "Machine", ({ scene, next, frame }, side) => {
    const theirs = bench.moments.at(1 - side)?.machine;
    const other = theirs && "scene" in theirs ? theirs.scene : null;
    const picture = frame && screen(frame, "The screen");
    const step =
      next &&
      h(
        "p",
        { class: "next clip" },
        h("span", { class: "muted" }, "Next  "),
        instructionText(next),
      );
    switch (scene?.kind) {
      case "zmachine":
        return [step, storyScene(bench, side, scene, other?.kind === scene.kind ? other : null)];
      case "littleman":
        return gridScene(bench, side, scene);
      case "dos":
        return pcScene(bench, side, scene, other?.kind === scene.kind ? other : null, picture);
      default:
        if (!step && !picture && scene === null) return note("There is nothing to draw here.");
        return plainScene(step, picture, scene);
    }
  });
}

/**
 * @param {Bench} bench
 * @returns {Panel}
 */
export function framesPanel(bench) {
  const element = h("div", { class: "scroll frames", tabindex: "0" });
  const draw = () => {
    const frames = bench.here?.frames;
    if (!frames) return;
    if ("error" in frames) return fill(element, trouble(frames.error));
    const captions = [
      sideName(bench.runs, 0),
      sideName(bench.runs, 1),
      "Overlay: what differs is bright",
    ];
    const figures = frames.pictures.map((picture, at) => {
      return h(
        "figure",
        {},
        h("figcaption", {}, captions[at]),
        screen(picture, ["The left frame", "The right frame", frames.text][at]),
      );
    });
    fill(
      element,
      h(
        "p",
        { class: frames.count > 0 ? "bad" : "good" },
        frames.count > 0 ? `≠ ${frames.text}` : "= Every pixel agrees.",
      ),
      h("div", { class: "pictures" }, figures),
    );
  };
  return { name: "frames", title: "Frames", part: "frames", element, draw };
}
