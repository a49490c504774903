// Bad input gets a message that names the cause, and the models on the page go on as they were.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";
import { gzipSync } from "node:zlib";
import * as driver from "./driver.js";

const { linkTo, press, settled, stepOf, textsOf, type, upload, withPage } = driver;

/** Each case is what a user does, and the message that it must get. */
function refuses(what, casesFor) {
  test(`${what} is refused, and the runs survive`, (t) =>
    withPage(linkTo("pre,ngpt"), async (page) => {
      await press(page, "#step");
      for (const [act, message] of await casesFor(page, t)) {
        const step = await stepOf(page);
        await act();
        await page.waitForSelector("#problem:not([hidden])");
        await settled(page);
        assert.match(await page.textContent("#problem-text"), message);
        assert.doesNotMatch(await page.textContent("#problem-text"), /--\w|standard input/);
        await page.keyboard.press("Escape");

        await press(page, "#step");
        assert.equal(await stepOf(page), step + 1);
        assert.equal(await page.inputValue("#width"), "16");
        assert.deepEqual(await textsOf(page, ".status[data-tone=bad]"), []);
      }
    }));
}

refuses("a bad text", async (page) => {
  const tales = readFileSync("data/tales.txt");
  const file = (contents) => () => upload(page, "choose-text", "a.txt", contents);
  const paste = (text, kind) => async () => {
    await page.click("#tab-text");
    await page.check(kind);
    await page.fill("#pasted", text);
    await page.click("#use-pasted");
  };
  return [
    [file(""), /“a.txt” cannot be trained on: it is empty/],
    [file("Too short."), /has 10 characters.* at least 321/],
    [file(gzipSync(tales)), /is not text.*NUL bytes/],
    [file(Buffer.alloc(2_000_001, "ab")), /2,000,001 bytes, and the limit is 2 MB/],
    [file(" ".repeat(1000)), /only one kind of character/],
    [paste("", "#as-text"), /pasted text cannot be trained on: it is empty/],
    [paste("\n \n\n", "#as-lines"), /has (0|no) lines/],
    [paste("one line", "#as-lines"), /needs at least 2/],
  ];
});

refuses("a damaged checkpoint", async (page, t) => {
  const whole = readFileSync(
    await driver.downloadFrom(page, 0, "Checkpoint", driver.workFolder(t)),
  );
  const edited = (from, to) => Buffer.from(whole.toString("latin1").replace(from, to), "latin1");
  const file = (contents) => () => upload(page, "choose-checkpoint", "m.safetensors", contents);
  return [
    [file(""), /“m.safetensors” cannot be opened as a checkpoint: it is empty/],
    [file(whole.subarray(0, whole.length - 100)), /cannot be opened.*(cut|truncated|short|past)/],
    [file("This is a text, and no checkpoint."), /cannot be opened.*safetensors/],
    [file(edited('"pre"', '"xyz"')), /cannot be opened.*xyz/],
    [file(edited("head.weight", "head.wright")), /cannot be opened.*head.w/],
  ];
});

refuses("a setting that does not fit", async (page) => [
  [() => type(page, "width", "33"), /does not fit.*33/],
  [() => type(page, "layers", "0"), /layers must be a whole number from 1 to 48, not “0”/],
  [() => type(page, "layers", "2.5"), /layers must be a whole number/],
  [() => type(page, "init_std", "wide"), /initial spread must be a number.*“wide”/],
  [() => type(page, "seed", ""), /seed must be a whole number/],
]);

refuses("a broken link", async (page) => {
  const go = (hash) => () => page.evaluate((end) => (window.location.hash = end), hash);
  return [
    [go("#models=post,pre&lr=0.01&lay"), /link cannot be followed.*cut short/],
    [go(linkTo("post,nonesuch")), /no placement called “nonesuch”/],
    [go(linkTo("post:norm=nonesuch")), /no norm called “nonesuch”/],
    [go(linkTo("pre,pre,pre,pre,pre")), /over 4 models/],
    [go("#experiment=nonesuch"), /no experiment called “nonesuch”/],
    [go("#depth=3"), /no setting called “depth”/],
    [go("#lr=%E0%A4%A"), /learning rate must be a number/],
    [go("#moves=20:0.1,10:0.2"), /out of order/],
    [go("#layers=48&width=256"), /would need \d+ MB, and the page allows 250/],
  ];
});

test("a page that is opened on a broken link says so, and shows the usual models", () =>
  withPage("#models=post&layers=banana&text=tales", async (page) => {
    assert.match(await page.textContent("#problem-text"), /layers must be.*“banana”/);
    assert.equal(await page.locator(".model").count(), 4);
  }));

test("markup in a text, a file's name, a prompt or a link stays text", () =>
  withPage(linkTo("pre", "layers=1&width=32&steps=80"), async (page) => {
    const markup = "<u>hello</u>";
    await upload(page, "choose-text", `${markup}.txt`, markup.repeat(200));
    assert.ok((await page.textContent(".model .sample")).includes(markup));
    assert.ok((await page.textContent("#source-note")).includes(markup));
    await page.click("#tab-away");
    assert.ok((await page.textContent(".parcel pre")).includes(markup));
    await page.click("#tab-inside");
    await page.fill("#prompt", markup);
    await page.waitForFunction(() => document.querySelectorAll("#large-map .letter").length === 24);
    await page.evaluate((end) => (window.location.hash = end), linkTo(markup));
    await page.waitForSelector("#problem:not([hidden])");
    assert.ok((await page.textContent("#problem-text")).includes(markup));
    assert.equal(await page.locator("u").count(), 0);
  }));
