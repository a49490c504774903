// What the page draws: diagrams, maps, the sphere, and the layout. And how it is built.
import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { statSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import * as driver from "./driver.js";

const { BUILD, linkTo, press, textsOf, TINY, withPage } = driver;

/** Each card's boxes, in the order drawn: the branch, the way past it, their join, and the rest */
function diagramsOf(page) {
  return page.$$eval(".diagram", (diagrams) =>
    diagrams.map((one) =>
      [...one.querySelectorAll("g")].map((g) => g.textContent || "+").join(" "),
    ),
  );
}

test("the page is one file of under 1.5 MB", () => {
  assert.ok(statSync(driver.PAGE).size < 1_500_000);
});

test("without the toolchain, make names the packages", (t) => {
  const folder = driver.workFolder(t);
  const made = spawnSync("make", ["playground", "WASM_CC=false", `BUILD=${folder}/other`]);
  assert.notEqual(made.status, 0);
  assert.match(made.stderr.toString(), /apt-get install clang lld wasi-libc/);
});

test("the diagrams have the norms where the equations do", () =>
  withPage(`#${TINY}`, async (page) => {
    assert.deepEqual(await diagramsOf(page), ["F + N", "N F +", "N F N +", "F U mix U"]);
  }));

test("a placement of EXTRA is listed, drawn and trained", () =>
  withPage(
    linkTo("pre", `${TINY}&steps=60`),
    async (page) => {
      await page.selectOption("#placement-0", "mine");
      await driver.settled(page);
      assert.deepEqual(await diagramsOf(page), ["N F U ×a +"]);
      assert.equal(await page.textContent(".model figcaption"), "x ← x + a * U(F(N(x)))");
      await press(page, "#play");
      assert.ok(Number(await page.textContent(".model .loss")) < 3);
    },
    { file: join(BUILD, "with-extra", "playground.html") },
  ));

test("every placement and every norm trains, and can be looked into", (t) =>
  withPage(linkTo("pre"), async (page) => {
    const valuesOf = (id) => page.$$eval(`${id} option`, (all) => all.map((one) => one.value));
    const placements = await valuesOf("#placement-0");
    const norms = await valuesOf("#norm-0");
    const help = driver.shell(driver.workFolder(t), "build/train --help");
    const listed = /--placement .*\n((?: {8}.*\n)+)/.exec(help)[1].match(/^ {8}\S+/gm);
    assert.deepEqual(
      placements,
      listed.map((name) => name.trim()),
    );

    const models = [...placements, ...norms.map((norm) => `pre:norm=${norm}`)];
    for (let first = 0; first < models.length; first += 4) {
      const some = models.slice(first, first + 4);
      await page.evaluate((hash) => (window.location.hash = hash), linkTo(some.join(",")));
      await page.waitForURL(/seed=/);
      await press(page, "#step");
      assert.equal(await page.textContent("#problem-text"), "");
      assert.deepEqual(
        await textsOf(page, ".status"),
        some.map(() => "Starting"),
        String(some),
      );
      for (const diagram of await diagramsOf(page)) assert.match(diagram, /F/, String(some));
      await page.click("#tab-inside");
      for (let i = 1; i <= some.length; i++) {
        await page.click(`#subjects button:nth-child(${i})`);
        await page.waitForSelector("#findings[aria-busy=false]");
        assert.equal(await page.locator("#globe .stop").count(), 5, some[i - 1]);
      }
      await page.click("#tab-train");
    }
  }));

test("each head has its own map, whose rows look only back and sum to 1", () =>
  withPage(linkTo("peri", `${TINY}&init_std=0.5`), async (page) => {
    await page.click("#tab-inside");
    await page.fill("#prompt", "the €mill");
    await page.waitForSelector("#prompt-note:has-text('€')");
    const maps = new Set();
    for (const head of await page.locator("#heads button").all()) {
      await head.click();
      const titles = await textsOf(page, "#large-map title");
      const weights = titles.map((title) => parseFloat(title.split(": ")[1]));
      maps.add(String(weights));
      for (let query = 0; query < 8; query++) {
        const sum = weights.splice(0, query + 1).reduce((a, b) => a + b);
        assert.ok(Math.abs(sum - 100) < 0.5, `query ${query}: ${sum}`);
      }
      assert.deepEqual(weights, []);
    }
    assert.equal(maps.size, 4);
  }));

test("nGPT's path on the globe has the angles that the page states", () =>
  withPage(linkTo("ngpt", "layers=1&width=16&lr=0.05&steps=40"), async (page) => {
    await press(page, "#play");
    await page.click("#tab-inside");
    await page.waitForSelector("#globe svg");
    const note = await page.textContent("#path-note");
    assert.match(note, /stays on the sphere.*hold 100%/, "three states span three dimensions");

    const radius = Number(await page.getAttribute("#globe .ball", "r"));
    const centres = (all) => all.map((dot) => [dot.cx.baseVal.value, dot.cy.baseVal.value]);
    const [first, , last] = (await page.$$eval("#globe .stop", centres)).map(([x, y]) => [
      x / radius,
      y / radius,
      Math.sqrt(1 - (x * x + y * y) / radius ** 2),
    ]);
    const cosine = first.reduce((sum, value, i) => sum + value * last[i], 0);
    const stated = Number(/ends (\d+)°/.exec(note)[1]);
    assert.ok(stated > 5 && Math.abs((Math.acos(cosine) * 180) / Math.PI - stated) < 0.6);
  }));

for (const [device, viewport] of Object.entries({ laptop: driver.LAPTOP, phone: driver.PHONE })) {
  test(`every view fits the screen of a ${device}`, () =>
    withPage(
      `#${TINY}`,
      async (page) => {
        await press(page, "#step");
        for (const view of ["train", "inside", "text", "away"]) {
          await page.click(`#tab-${view}`);
          if (view === "inside") await page.waitForSelector("#globe svg");
          const spare = (all) =>
            all.map((one) => [
              one.scrollWidth - one.clientWidth,
              one.scrollHeight - one.clientHeight,
            ]);
          for (const [across, down] of await page.$$eval("html, main", spare)) {
            assert.equal(across, 0, view);
            if (device === "laptop") assert.equal(down, 0, view);
          }
        }
      },
      { viewport },
    ));
}
