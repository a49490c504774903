// Each guided experiment makes its point. SEEDS=1,2,3,4,5 tries more seeds than the usual two.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";
import { moveRate, press, reachStep, settled, textsOf, TINY, withPage } from "./driver.js";

const SEEDS = (process.env.SEEDS ?? "1,2").split(",");
const NUMBER = String.raw`(\d[\d,]*(?:\.\d+)?(?:e[+-]\d+)?)`;

/** The numbers that follow some words in a text */
function numbersAfter(words, text) {
  const found = [...text.matchAll(new RegExp(`${words} ${NUMBER}`, "g"))];
  assert.ok(found.length, `no “${words}” in: ${text}`);
  return found.map((match) => Number(match[1].replaceAll(",", "")));
}

// These go by the cards and the figures on the page, and not by the page's own judgement. On the
// tales, the characters' frequencies give a loss of 3.1, and the bigram 2.2.
const POINTS = {
  warmup({ losses, statuses, happened }) {
    assert.ok(
      numbersAfter("gradient is", happened)[0] < numbersAfter("layer, and", happened)[0] / 100,
    );
    assert.equal(statuses[0], "Collapsed");
    assert.ok(losses[0] > 3 && losses[1] < 2.4 && losses[2] < 2.7);
  },
  massive({ losses, happened }) {
    assert.ok(numbersAfter("began at", happened).every((largest) => largest < 10));
    assert.ok(numbersAfter("peaked at", happened).every((largest) => largest > 300));
    assert.ok(losses.every((loss) => loss < 2.7));
  },
  bound({ losses, happened }) {
    const [pre, peri] = numbersAfter("peaked at", happened);
    assert.ok(pre > 65_504 && peri < 1000 && losses[1] < 2.7);
    assert.ok(numbersAfter("ended at", happened)[0] <= numbersAfter("bound of", happened)[0]);
  },
  none({ losses, statuses }) {
    assert.match(statuses[0], /^Diverged at step \d+$/);
    assert.ok(losses[1] < 2.7 && losses[2] < 2.7, "the others go on");
  },
  rmsnorm({ losses }) {
    assert.ok(Math.abs(losses[0] - losses[1]) < 0.1 && losses[0] < 2);
  },
  sphere({ losses, happened }) {
    assert.deepEqual(numbersAfter("size was", happened), [0.177], "1 / sqrt(32)");
    assert.ok(numbersAfter("bottom and", happened)[0] > 2 && losses[1] < 2);
  },
};

async function resultsOn(page) {
  return {
    losses: (await textsOf(page, ".model .loss")).map(Number),
    statuses: await textsOf(page, ".model .status"),
    happened: await page.textContent("#happened"),
    isShown: (await page.getAttribute("#happened", "data-shown")) === "true",
  };
}

for (const [index, [name, check]] of Object.entries(POINTS).entries()) {
  for (const seed of SEEDS) {
    const isClicked = seed === "1";
    test(`the experiment ${name} makes its point with seed ${seed}`, (t) =>
      withPage(isClicked ? "" : `#experiment=${name}&seed=${seed}`, async (page) => {
        await press(page, isClicked ? `#experiments li:nth-child(${index + 1}) button` : "#play");
        const results = await resultsOn(page);
        t.diagnostic(results.happened);
        check(results);
        assert.ok(results.isShown);
        for (const loss of results.losses.filter(Number.isFinite)) {
          assert.ok(results.happened.includes(loss.toFixed(2)), "it quotes this run");
        }

        const toRead = await textsOf(page, "#lesson code");
        assert.ok(toRead.length);
        const header = readFileSync("normtx.h", "utf8");
        for (const code of toRead) assert.match(header, new RegExp(`^static .* ${code}\\(`, "m"));
      }));
  }
}

test("an experiment that a lower rate spoils says so, and says what happened instead", () =>
  withPage(`#experiment=none&${TINY}&warmup=2000&steps=400`, async (page) => {
    await page.click("#play");
    await reachStep(page, 1);
    await moveRate(page, -3);
    await settled(page);
    const { happened, isShown } = await resultsOn(page);
    assert.ok(!isShown);
    assert.doesNotMatch(happened, /diverged/);
    assert.match(await page.textContent(".unusual"), /not the usual result.*the learning rate/);
  }));
