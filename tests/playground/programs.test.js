// The page and the programs compute the same, and open each other's checkpoints.
import assert from "node:assert/strict";
import { readFileSync, renameSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import * as driver from "./driver.js";

const { downloadFrom, linkTo, press, shell, textsOf, TINY, upload, withPage, workFolder } = driver;

/** Its header, and its rows as numbers */
function readCsv(path) {
  const [header, ...rows] = readFileSync(path, "utf8").trimEnd().split("\n");
  return { header, rows: rows.map((row) => row.split(",").map(Number)) };
}

/** Runs the command that the page shows for a model, and holds the page's CSV file to train's. */
async function compareWithTrain(page, index, folder) {
  const ours = readCsv(await downloadFrom(page, index, "CSV", folder));
  const commands = (await textsOf(page, ".parcel pre"))[index];
  shell(folder, commands.replace(/$/gm, ` --csv train-${index}.csv`));
  const theirs = readCsv(join(folder, `train-${index}.csv`));

  assert.equal(ours.header, theirs.header);
  assert.equal(ours.rows.length, theirs.rows.length);
  theirs.rows.forEach(([step, lr, loss, gradient], i) => {
    assert.deepEqual(ours.rows[i].slice(0, 2), [step, lr]);
    assert.ok(
      Math.abs(ours.rows[i][2] - loss) < 1e-4,
      `step ${step}: ${ours.rows[i]}, not ${loss}`,
    );
    assert.ok(Math.abs(ours.rows[i][3] / gradient - 1) < 1e-3, `the gradient at step ${step}`);
  });
  assert.ok(Math.abs(ours.rows.at(-1)[4] - theirs.rows.at(-1)[4]) < 1e-4, "the validation loss");
  return ours.rows;
}

/** Downloads a checkpoint, and runs the command that the page gives to check it. */
async function compareWithEval(page, index, folder) {
  const path = await downloadFrom(page, index, "Checkpoint", folder);
  const note = page.locator(".parcel .note").nth(index);
  const printed = shell(folder, await note.locator("code").textContent());
  const shown = Number(await note.locator(".loss").textContent());
  assert.ok(Math.abs(Number(/loss=(\S+)/.exec(printed)[1]) - shown) < 1e-4, `${printed} ${shown}`);
  return path;
}

test("the opening models have train's losses, and their checkpoints have them in eval", (t) =>
  withPage("#steps=12", async (page) => {
    const folder = workFolder(t);
    const chosen = await textsOf(page, ".model header option:checked");
    assert.deepEqual(chosen, ["Post-LN", "Pre-LN", "Peri-LN", "nGPT"]);
    await press(page, "#play");
    for (let i = 0; i < 4; i++) assert.equal((await compareWithTrain(page, i, folder)).length, 12);
    const fresh = workFolder(t);
    for (let i = 0; i < 4; i++) await compareWithEval(page, i, fresh);
  }));

test("the commands repeat a run whose rate was moved", (t) =>
  withPage(linkTo("pre:norm=layer:warmup=0", `${TINY}&seed=7&steps=9`), async (page) => {
    for (const notches of [3, -6]) {
      for (let i = 0; i < 3; i++) await press(page, "#step");
      await driver.moveRate(page, notches);
    }
    await press(page, "#play");
    const rates = (await compareWithTrain(page, 0, workFolder(t))).map((row) => row[1]);
    assert.deepEqual(rates, [0.01, 0.01, 0.01, 0.02, 0.02, 0.02, 0.003, 0.003, 0.003]);
  }));

test("a list of lines, in a file with an awkward name, trains as in train", (t) =>
  withPage(linkTo("peri", `${TINY}&steps=15`), async (page) => {
    const name = "-Ann's $names; (1).txt";
    const folders = [workFolder(t), workFolder(t)];
    for (const folder of folders) writeFileSync(join(folder, name), driver.names());
    await page.click("#tab-text");
    await page.check("#as-lines");
    await upload(
      page,
      "choose-text",
      name,
      `\uFEFF${driver.names().replaceAll("\n", " \r\n\r\n")}`,
    );
    assert.match(await page.textContent("#source-note"), /400 lines/);
    await compareWithTrain(page, 0, folders[0]);
    await compareWithEval(page, 0, folders[1]);
  }));

test("train resumes a checkpoint that was saved in the middle of a run", (t) =>
  withPage(linkTo("ngpt", `${TINY}&steps=8`), async (page) => {
    const folder = workFolder(t);
    for (let i = 0; i < 3; i++) await press(page, "#step");
    renameSync(await compareWithEval(page, 0, folder), join(folder, "half.safetensors"));
    const printed = shell(folder, "build/train data/tales.txt --resume half.safetensors");
    await press(page, "#play");
    const ours = readCsv(await downloadFrom(page, 0, "CSV", folder)).rows.at(-1)[4];
    assert.ok(Math.abs(Number(/steps=8 .*val_loss=(\S+)/.exec(printed)[1]) - ours) < 2e-4);
  }));

test("the page opens train's checkpoint, with eval's loss and eval's probabilities", (t) =>
  withPage(linkTo("pre"), async (page) => {
    const folder = workFolder(t);
    const model = "--placement sandwich --layers 3 --heads 4 --width 32 --context 24 --batch 4";
    const printed = shell(
      folder,
      `build/train data/tales.txt ${model} --steps 40 --warmup 0 --out m`,
    );
    await upload(page, "choose-checkpoint", "m.safetensors", readFileSync(join(folder, "m")));
    await page.waitForSelector("#subject-note:has-text('validation loss')");
    const shown = /is (\d+\.\d+)/.exec(await page.textContent("#subject-note"))[1];
    assert.ok(Math.abs(shown - /val_loss=(\S+)/.exec(printed)[1]) < 2e-4);
    assert.equal(await page.locator("#heads button").count(), 3 * 4);
    assert.equal((await page.textContent("#guest-sample")).length, 240);

    await page.fill("#prompt", "the mil");
    await page.waitForFunction(() => document.querySelectorAll("#large-map .letter").length === 14);
    const [likeliest] = await textsOf(page, "#next code");
    const [percent] = await textsOf(page, "#next span");
    writeFileSync(join(folder, "prompt.txt"), `the mil${likeliest.replace("␣", " ")}`);
    const loss = shell(folder, "build/eval m prompt.txt --each").trim().split("\n").at(-1);
    assert.ok(Math.abs(100 * Math.exp(-loss.split(",")[1]) - parseFloat(percent)) < 0.06);
  }));

test("a checkpoint of another text opens, and gets no loss", (t) =>
  withPage(linkTo("pre"), async (page) => {
    const folder = workFolder(t);
    writeFileSync(join(folder, "names.txt"), driver.names());
    shell(folder, "build/train names.txt --lines 1 --layers 1 --width 16 --steps 3 --out m");
    await upload(page, "choose-checkpoint", "m.safetensors", readFileSync(join(folder, "m")));
    await page.waitForSelector("#subject-note:has-text('no loss here')");
    assert.match(await page.textContent("#prompt-note"), /^Left out.* O /);
  }));

test("the bigram's line is at the loss of counting pairs", () =>
  withPage(linkTo("pre"), async (page) => {
    const text = readFileSync("data/tales.txt", "utf8");
    const cut = text.length - Math.ceil(text.length / 10);
    const counts = new Map();
    for (let i = 1; i < cut; i++) {
      for (const key of [text[i - 1], text[i - 1] + text[i]])
        counts.set(key, (counts.get(key) ?? 0) + 1);
    }
    const vocabulary = new Set(text).size;
    let sum = 0;
    for (let i = cut + 1; i < text.length; i++) {
      const pairs = counts.get(text[i - 1] + text[i]) ?? 0;
      sum -= Math.log((pairs + 1) / (counts.get(text[i - 1]) + vocabulary));
    }
    const expected = `bigram, ${(sum / (text.length - cut - 1)).toFixed(2)}`;
    assert.ok((await textsOf(page, "#chart-loss .level-label")).includes(expected), expected);
  }));
