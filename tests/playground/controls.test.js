// Training, changing and sharing a run.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";
import * as driver from "./driver.js";

const { linkTo, press, settled, stepOf, textsOf, TINY, type, withPage } = driver;

/** All that the main view shows of the models */
async function resultsOf(page) {
  const curves = page.locator("#chart-loss .faint path");
  return {
    losses: await textsOf(page, ".model .loss"),
    samples: await textsOf(page, ".model .sample"),
    curves: await curves.evaluateAll((paths) => paths.map((path) => path.getAttribute("d"))),
  };
}

test("train, pause, one step, reset and train on", () =>
  withPage(linkTo("post,peri", `${TINY}&steps=20000`), async (page) => {
    const untrained = await resultsOf(page);
    await page.click("#play");
    await driver.reachStep(page, 30);
    await press(page, "#play");
    const paused = await stepOf(page);
    await press(page, "#step");
    assert.equal(await stepOf(page), paused + 1);
    assert.notDeepEqual((await resultsOf(page)).losses, untrained.losses);

    await press(page, "#reset");
    assert.deepEqual(await resultsOf(page), untrained);
    await type(page, "steps", "5");
    await press(page, "#play");
    await press(page, "#play");
    assert.equal(await stepOf(page), 205);
  }));

test("the address repeats a run whose rate was moved while it trained", async () => {
  const [hash, first] = await withPage(linkTo("pre,ngpt", `${TINY}&steps=20000`), async (page) => {
    await type(page, "init_std", "0,05");
    await page.selectOption("#norm-0", "dyt");
    await settled(page);
    await page.click("#play");
    await driver.reachStep(page, 10);
    await driver.moveRate(page, 4);
    await press(page, "#play");
    await type(page, "steps", String((await stepOf(page)) + 15));
    await press(page, "#play");
    return [new URL(page.url()).hash, await resultsOf(page)];
  });
  assert.match(hash, /^#models=pre:norm=dyt,ngpt&.*init_std=0.05.*moves=\d+:0.03&/);
  await withPage(hash, async (page) => {
    await press(page, "#play");
    assert.deepEqual(await resultsOf(page), first);
    assert.equal(await page.textContent("#lr-value"), "0.03");
  });
});

test("two models of one kind see the same batches, and models can be added and removed", () =>
  withPage(linkTo("peri,post", `${TINY}&steps=10`), async (page) => {
    await press(page, "#remove-1");
    await press(page, "#add");
    await page.selectOption("#placement-1", "peri");
    await settled(page);
    await press(page, "#play");
    const { curves } = await resultsOf(page);
    assert.equal(curves.length, 2);
    assert.equal(curves[0], curves[1]);
  }));

test("a dropped text is trained on, and a small one is called overfitting", () =>
  withPage(linkTo("peri", "layers=2&width=32&steps=200"), async (page) => {
    const text = readFileSync("data/tales.txt", "utf8");
    await page.evaluate(
      (contents) => {
        const dataTransfer = new DataTransfer();
        dataTransfer.items.add(new File([contents], "short.txt"));
        document.body.dispatchEvent(new DragEvent("drop", { dataTransfer, bubbles: true }));
      },
      text.slice(0, 400),
    );
    await settled(page);
    assert.match(await page.textContent("#source-note"), /“short.txt”: 400 characters/);
    assert.deepEqual(await textsOf(page, ".status"), ["Overfitting"]);
    assert.match(page.url(), /&text=text$/);
  }));

test("a link to someone's own text asks for it, and keeps its moves until it comes", () =>
  withPage(`#models=pre&${TINY}&steps=6&moves=3:0.05&text=lines`, async (page) => {
    assert.match(await page.textContent("#problem-text"), /own text.*as a list of lines/);
    await page.click("#tab-text");
    await page.check("#as-lines");
    await page.fill("#pasted", driver.names());
    await press(page, "#use-pasted");
    assert.match(page.url(), /moves=3:0.05&text=lines$/);
  }));

test("the keyboard reaches every control, and keeps its place when the models are replaced", () =>
  withPage(linkTo("pre,peri"), async (page) => {
    for (const view of ["train", "inside", "text", "away"]) {
      await page.press(`#tab-${view}`, "Enter");
      if (view === "inside") await page.waitForSelector("#globe svg");
      const controls = page.locator(":is(button, input:not(#as-lines), select, textarea):visible");
      await page.focus("#tab-train");
      for (let i = await controls.count(); i > 0; i--) {
        await page.evaluate(() => (document.activeElement.dataset.reached = "yes"));
        await page.keyboard.press("Tab");
      }
      const missed = (all) => all.filter((one) => !one.dataset.reached).map((one) => one.outerHTML);
      assert.deepEqual(await controls.evaluateAll(missed), []);
    }

    await page.press("#tab-train", "Space");
    await page.press("#lr", "ArrowLeft");
    await page.press("#placement-0", "ArrowUp");
    await settled(page);
    assert.match(page.url(), /#models=post,peri&lr=0.007&/);
    assert.equal(await page.evaluate(() => document.activeElement.id), "placement-0");
  }));

test("training and resetting leave the memory level", () =>
  withPage(linkTo("peri,ngpt", `${TINY}&steps=100`), async (page) => {
    await press(page, "#play");
    const before = await driver.memoriesOf(page);
    for (let i = 0; i < 3; i++) await press(page, "#play");
    assert.deepEqual(await driver.memoriesOf(page), before);

    for (let i = 0; i < 3; i++) await press(page, "#reset");
    await type(page, "width", "33");
    for (let tries = 0; tries < 600 && page.workers().length > 2; tries++) {
      await page.waitForTimeout(100);
    }
    assert.equal(page.workers().length, 2);
  }));
