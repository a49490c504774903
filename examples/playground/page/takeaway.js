// The view "Take it away": the link, and each model's command, checkpoint and CSV file.
import { button, byId, download, html, inputById, setText } from "./dom.js";
import { commandsFor, shellWord } from "./setup.js";
import { PASTED_NAME } from "./uploads.js";
import { countText } from "./words.js";

/** @typedef {import("./app.js").App} App */
/** @typedef {import("./run.js").Run} Run */

/**
 * @param {HTMLElement} control says that it has worked
 * @param {HTMLElement} element is selected as well, for a browser that refuses the clipboard
 * @param {string} text
 * @returns {Promise<void>}
 */
async function copyText(control, element, text) {
  if (element instanceof HTMLInputElement) element.select();
  else getSelection()?.selectAllChildren(element);
  control.dataset.label ??= control.textContent ?? "";
  try {
    await navigator.clipboard.writeText(text);
    setText(control, "Copied");
  } catch {
    setText(control, "Selected: copy it by hand");
  }
  setTimeout(() => setText(control, control.dataset.label ?? ""), 2000);
}

/**
 * Downloads it, and says what eval will print for it.
 * @param {App} app
 * @param {Run} run
 * @param {HTMLElement} note
 * @returns {Promise<void>}
 */
async function saveCheckpoint({ session }, run, note) {
  await session.pause();
  if (run.hasEnded) throw new Error("the model has diverged or stopped");
  const name = `${run.stem}.safetensors`;
  download(name, await run.engine.file("checkpoint"));
  const { step, loss } = await run.engine.measure(true);
  const command = `build/eval ${shellWord(name)} ${shellWord(session.source.name)} --split val`;
  note.replaceChildren(
    `Saved after ${countText(step, "step")}, with a validation loss of `,
    html("b", { class: "loss" }, loss?.toFixed(4) ?? "not finite"),
    ". To check that, run ",
    html("code", {}, command),
  );
}

/**
 * @param {App} app
 * @param {Run} run
 * @returns {{element: HTMLElement, draw: () => void}}
 */
function parcelFor(app, run) {
  const commands = html("pre");
  const note = html("p", { class: "note", role: "status" });
  const copy = button("Copy command", () => copyText(copy, commands, commands.textContent ?? ""));
  const checkpoint = button("Checkpoint", () =>
    app.attempt("There is no checkpoint to save", () => saveCheckpoint(app, run, note)),
  );
  const csv = button("CSV", () =>
    app.attempt("There is no CSV file to save", async () =>
      download(`${run.stem}.csv`, await run.engine.file("csv")),
    ),
  );
  checkpoint.setAttribute("aria-label", `Download the checkpoint of ${run.label}`);
  csv.setAttribute("aria-label", `Download the CSV file of ${run.label}`);
  for (const element of [checkpoint, csv]) element.classList.add("download");
  const element = html(
    "article",
    { class: `card parcel ${run.colour}` },
    html("header", {}, html("h3", {}, run.label), copy, checkpoint, csv),
    commands,
    note,
  );

  const draw = () => {
    const { setup, source } = app.session;
    const text = commandsFor(setup, run.choice, source, `${run.stem}.safetensors`).join("\n");
    if (text !== commands.textContent) {
      const pieces = text.split(/(--\S+ \S+)/); // a flag stays on one line with its value
      commands.replaceChildren(
        ...pieces.map((piece, i) => (i % 2 ? html("span", {}, piece) : piece)),
      );
    }
    checkpoint.disabled = run.hasEnded;
  };
  return { element, draw };
}

/**
 * @param {App} app
 * @returns {() => void} draws it
 */
export function takeawayView(app) {
  const link = inputById("link");
  byId("copy-link").addEventListener("click", () => copyText(byId("copy-link"), link, link.value));
  byId("save-pasted").addEventListener("click", () =>
    download(PASTED_NAME, app.session.source.bytes),
  );

  /** @type {unknown} */
  let drawnSession = null;
  /** @type {ReturnType<typeof parcelFor>[]} */
  let parcels = [];
  return () => {
    if (app.view !== "away") return;
    if (drawnSession !== app.session) {
      drawnSession = app.session;
      parcels = app.session.runs.map((run) => parcelFor(app, run));
      byId("parcels").replaceChildren(...parcels.map((parcel) => parcel.element));
    }
    if (link.value !== app.link) link.value = app.link;
    byId("save-pasted").hidden = app.session.source.name !== PASTED_NAME;
    for (const parcel of parcels) parcel.draw();
  };
}
