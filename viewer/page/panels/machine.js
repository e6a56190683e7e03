// The machine at the cursor, and two screens over each other.

import { counted, fill, h, note, trouble } from "../dom.js";
import { gridScene } from "../scenes/littleman.js";
import { pcScene } from "../scenes/dos.js";
import { plainScene } from "../scenes/plain.js";
import { storyScene } from "../scenes/zmachine.js";
import { instructionText, sideName, sidePanel, standingNote } from "./parts.js";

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
        return [step, storyScene(bench, side, scene)];
      case "littleman":
        return gridScene(bench, side, scene);
      case "dos":
        return pcScene(bench, side, scene, picture);
      default:
        if (!step && !picture && scene === null) return note("There is nothing to draw here.");
        return plainScene(step, picture, scene);
    }
  });
}

/**
 * @param {Bench} bench
 * @param {FramesHere} frames
 */
function figures(bench, { pictures, numbers, text }) {
  /** @param {number} side */
  const name = (side) => [
    sideName(bench.runs, side),
    numbers && ` frame ${counted(numbers[side])}`,
  ];
  const captions = [name(0), name(1), "Overlay: what differs is bright"];
  const alts = ["The left frame", "The right frame", text];
  return h(
    "div",
    { class: "pictures" },
    pictures.map((picture, at) =>
      h("figure", {}, h("figcaption", {}, captions[at]), screen(picture, alts[at])),
    ),
  );
}

/**
 * What to say of two screens that are no difference in themselves.
 * @param {Bench} bench
 * @param {FramesHere} frames
 */
function aboutScreens(bench, { count, text }) {
  const differences = bench.here?.differences.filter(({ category }) => category === "frame") ?? [];
  if (differences.length > 0) {
    return differences.map(({ summary }) => h("p", { class: "bad" }, `≠ ${summary}`));
  }
  if (count > 0) {
    return h("p", { class: "muted" }, `No frame is reported here. On the screens, ${text}.`);
  }
  return standingNote(bench) ?? h("p", { class: "good" }, "= Every pixel agrees.");
}

/**
 * @param {Bench} bench
 * @returns {Panel}
 */
export function framesPanel(bench) {
  const element = h("div", { class: "scroll frames", tabindex: "0" });
  const draw = () => {
    const { frames, further_frames = [] } = bench.here ?? {};
    if (!frames) return;
    if ("error" in frames) return fill(element, trouble(frames.error));
    const sections = [frames, ...further_frames].map((pair) => [
      pair.numbers ? h("p", { class: "bad" }, `≠ ${pair.text}`) : aboutScreens(bench, pair),
      figures(bench, pair),
    ]);
    fill(element, sections);
  };
  return { name: "frames", title: "Frames", part: "frames", element, draw };
}
