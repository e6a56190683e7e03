// Drives Debian's Chromium at a viewer. `tests/cli/view.rs` starts these tests.

import assert from "node:assert/strict";
import { after, before, test } from "node:test";

import puppeteer from "puppeteer-core";

const { VIEWER_URL, VIEWER_FOLDER, VIEWER_BINARY, CHROMIUM = "/usr/bin/chromium" } = process.env;
assert(
  VIEWER_FOLDER && VIEWER_BINARY,
  "start these with `cargo test --test cli view -- --ignored`",
);

/** Where the store is, and where downloads go. */
export const FOLDER = VIEWER_FOLDER;
export const BINARY = VIEWER_BINARY;

/** @type {import("puppeteer-core").Browser} */
let browser;

before(async () => {
  const args = ["--disable-gpu", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"];
  browser = await puppeteer.launch({
    executablePath: CHROMIUM,
    pipe: true,
    // Chromium has no sandbox for root, who runs the tests in a container.
    args: process.getuid?.() === 0 ? [...args, "--no-sandbox"] : args,
    defaultViewport: { width: 1440, height: 900 },
    downloadBehavior: { policy: "allow", downloadPath: FOLDER },
  });
});
after(() => browser?.close());

/** A page, as a user handles it. Each action waits until the page has caught up. */
export class Tab {
  /** @param {import("puppeteer-core").Page} page */
  constructor(page) {
    this.page = page;
    /** What the console has complained of. @type {string[]} */
    this.complaints = [];
    page.on("pageerror", (error) => this.complaints.push(String(error)));
    page.on("console", (message) => {
      if (["error", "warn"].includes(message.type())) this.complaints.push(message.text());
    });
  }

  async settle() {
    await this.page.waitForNetworkIdle({ idleTime: 100 });
    await this.#waitUntilIdle();
  }

  #waitUntilIdle() {
    const isIdle = () => !document.querySelector('[aria-busy="true"]');
    return this.page.waitForFunction(isIdle, { polling: "mutation" });
  }

  /** @param {string} address */
  async visit(address) {
    await this.page.goto(address);
    await this.settle();
  }

  /** Opens a view of the viewer that the tests were given. @param {string} hash */
  open(hash) {
    return this.visit(new URL(`#${hash}`, VIEWER_URL).href);
  }

  /**
   * Presses a key that moves the cursor, which makes the page busy at once.
   * @param {import("puppeteer-core").KeyInput} key
   */
  async step(key) {
    await this.page.keyboard.press(key);
    await this.#waitUntilIdle();
  }

  /** @param {import("puppeteer-core").KeyInput[]} keys */
  async press(...keys) {
    for (const key of keys) {
      await this.page.keyboard.press(key);
      await this.settle();
    }
  }

  /** @param {string} text */
  async type(text) {
    await this.page.keyboard.type(text);
    await this.settle();
  }

  /** @param {string} selector */
  async click(selector) {
    await this.page.click(selector);
    await this.settle();
  }

  /**
   * Drags along the timeline, between two shares of its width.
   * @param {number} from
   * @param {number} to
   */
  async drag(from, to) {
    const box = await (await this.page.$(".track"))?.boundingBox();
    assert(box);
    await this.page.mouse.move(box.x + from * box.width, box.y + 40);
    await this.page.mouse.down();
    await this.page.mouse.move(box.x + to * box.width, box.y + 40, { steps: 12 });
    await this.page.mouse.up();
    await this.settle();
  }

  /** @param {string} selector */
  texts(selector) {
    return this.page.$$eval(selector, (found) => found.map(({ textContent }) => textContent));
  }

  /**
   * @param {string} selector
   * @param {RegExp} pattern
   */
  async shows(selector, pattern) {
    assert.match((await this.texts(selector)).join("\n"), pattern);
  }

  /** The unit that the cursor is at. */
  async cursor() {
    return BigInt(await this.page.$eval(".track", (track) => track.ariaValueNow ?? "none"));
  }
}

/**
 * A test in a tab of its own, which fails on any complaint in the console.
 * @param {string} name
 * @param {(tab: Tab) => Promise<void>} steps
 */
export function inTab(name, steps) {
  test(name, async () => {
    const tab = new Tab(await browser.newPage());
    try {
      await steps(tab);
      assert.deepEqual(tab.complaints, []);
    } finally {
      await tab.page.close();
    }
  });
}
