// Drives the built page from file://, as a user would. CHROMIUM names a browser off the PATH.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { mkdtempSync, rmSync, symlinkSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { pathToFileURL } from "node:url";
import { chromium } from "playwright-core";

export const BUILD = resolve(process.env.BUILD ?? "build");
export const PAGE = join(BUILD, "playground.html");
export const LAPTOP = { width: 1366, height: 680 };
export const PHONE = { width: 360, height: 740 };

/** For a link whose models train in a moment */
export const TINY = "layers=2&width=16";

const PATIENCE = 180_000; // milliseconds; a busy machine must not fail a test

export const browser = await chromium.launch({
  executablePath:
    process.env.CHROMIUM ?? execFileSync("sh", ["-c", "command -v chromium"]).toString().trim(),
  args: ["--disable-gpu", "--disable-quic"],
});

/** A link with these models and settings; the rest are as the page opens. */
export function linkTo(models, settings = TINY) {
  return `#models=${models}&${settings}&text=tales`;
}

/** Runs `use` on a new page. It fails if the page throws, complains, or asks for anything. */
export async function withPage(hash, use, { file = PAGE, ...options } = {}) {
  const context = await browser.newContext({ viewport: LAPTOP, ...options });
  const page = await context.newPage();
  const address = pathToFileURL(file).href;
  const faults = [];
  page.setDefaultTimeout(PATIENCE);
  page.on("pageerror", (error) => {
    faults.push(error.message);
    void context.close(); // or the test would wait out its patience
  });
  page.on("console", (message) => faults.push(message.text()));
  context.on("request", (request) => {
    const url = request.url();
    if (!url.startsWith(address) && !url.startsWith("blob:")) faults.push(`a request for ${url}`);
  });
  try {
    await page.goto(address + hash);
    await settled(page);
    return await use(page);
  } finally {
    await context.close();
    assert.deepEqual(faults, []);
  }
}

/** Waits until no change is pending and nothing trains. */
export async function settled(page) {
  await page.waitForSelector("body[data-state=paused], body[data-state=finished]");
}

export async function press(page, selector) {
  await page.click(selector);
  await settled(page);
}

export async function type(page, id, text) {
  await page.fill(`#${id}`, text);
  await page.press(`#${id}`, "Enter");
  await settled(page);
}

export async function moveRate(page, notches) {
  const now = Number(await page.inputValue("#lr"));
  await page.fill("#lr", String(now + notches));
}

export async function stepOf(page) {
  return Number((await page.textContent("#counter")).replaceAll(",", ""));
}

export async function reachStep(page, step) {
  const isThere = (least) =>
    document.querySelector("#counter").textContent.replace(",", "") >= least;
  await page.waitForFunction(isThere, step);
}

export function textsOf(page, selector) {
  return page.locator(selector).allTextContents();
}

/** `id` is "choose-text" or "choose-checkpoint". */
export async function upload(page, id, name, contents) {
  const file = { name, mimeType: "application/octet-stream", buffer: Buffer.from(contents) };
  await page.setInputFiles(`#${id}-file`, file);
  await settled(page);
}

/** Saves a model's "Checkpoint" or "CSV" in a folder, and returns its path. */
export async function downloadFrom(page, index, label, folder) {
  await page.click("#tab-away");
  const saving = page.waitForEvent("download");
  await page.locator(".parcel").nth(index).getByText(label, { exact: true }).click();
  const file = await saving;
  const path = join(folder, file.suggestedFilename());
  await file.saveAs(path);
  await settled(page);
  return path;
}

/** The memory of each worker's WebAssembly instance, in bytes */
export function memoriesOf(page) {
  return Promise.all(page.workers().map((w) => w.evaluate("bridge.memory.buffer.byteLength")));
}

/** A folder in which the page's commands run as they are shown. It lasts as long as the test. */
export function workFolder(test) {
  const folder = mkdtempSync(join(tmpdir(), "playground-"));
  symlinkSync(BUILD, join(folder, "build"));
  symlinkSync(resolve("data"), join(folder, "data"));
  test.after(() => rmSync(folder, { recursive: true }));
  return folder;
}

/** Returns the standard output of a command, which must succeed. */
export function shell(folder, command) {
  const env = { ...process.env, OMP_NUM_THREADS: "1" };
  return execFileSync("sh", ["-ec", command], { cwd: folder, env, stdio: "pipe" }).toString();
}

/** A list of 400 different names, the same every time */
export function names() {
  const parts = "an bel cor da él fin gus ha iv jo ka lu mi no ol pa ri sa tu vi".split(" ");
  return parts.flatMap((first) => parts.map((second) => `${first}${second}\n`)).join("");
}
