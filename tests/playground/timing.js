// Measures what no test may assert: how soon the page answers, how long each experiment takes, and
// its memory over MINUTES of training (10 unless that is set).
import { loadavg } from "node:os";
import * as driver from "./driver.js";

const { browser, withPage } = driver;
const MINUTES = Number(process.env.MINUTES ?? 10);

/** From now on, keeps the longest time in which the page could not have answered. */
function watchStalls(page) {
  return page.evaluate(() => {
    window.longestStall = 0;
    let last = performance.now();
    window.setInterval(() => {
      window.longestStall = Math.max(window.longestStall, performance.now() - last);
      last = performance.now();
    }, 5);
  });
}

async function stallOf(page) {
  return `longest stall ${Math.round(await page.evaluate(() => window.longestStall))} ms`;
}

async function secondsFor(action) {
  const began = performance.now();
  await action();
  return ((performance.now() - began) / 1000).toFixed(2);
}

/** From a click to the first stroke of a loss curve, and to the end */
async function timeRun(label, selector) {
  await withPage("", async (page) => {
    await watchStalls(page);
    let first;
    const whole = await secondsFor(async () => {
      first = await secondsFor(async () => {
        await page.click(selector);
        await page.waitForSelector("#chart-loss .faint path", { state: "attached" });
      });
      await driver.settled(page);
    });
    console.log(`${label}: first curve ${first} s, finished ${whole} s, ${await stallOf(page)}`);
  });
}

async function followMemory(page) {
  const devtools = await page.context().newCDPSession(page);
  await watchStalls(page);
  await page.click("#play");
  for (let minute = 1; minute <= MINUTES; minute++) {
    await page.waitForTimeout(60_000);
    const stall = await stallOf(page);
    await devtools.send("HeapProfiler.collectGarbage");
    const { usedSize } = await devtools.send("Runtime.getHeapUsage");
    const workers = (await driver.memoriesOf(page)).reduce((a, b) => a + b);
    await page.evaluate(() => (window.longestStall = 0)); // the collection was ours
    console.log(
      `minute ${minute}: step ${await driver.stepOf(page)},`,
      `page ${(usedSize / 1e6).toFixed(1)} MB,`,
      `workers ${(workers / 1e6).toFixed(1)} MB, ${stall}, load ${loadavg()[0].toFixed(1)}`,
    );
  }
}

console.log(`load ${loadavg()[0].toFixed(1)}`);
if (!process.env.MEMORY_ONLY) {
  await timeRun("the opening models", "#play");
  for (let n = 1; n <= 6; n++) {
    await timeRun(`experiment ${n}`, `#experiments li:nth-child(${n}) button`);
  }
}
if (MINUTES) await withPage("#steps=20000", followMemory);
await browser.close();
