// What the user brings: a text to train on, or a checkpoint. Both stay in the page.
import { byId, inputById, setText } from "./dom.js";
import { countText, shortened } from "./words.js";

/** @typedef {import("./app.js").App} App */

const MOST_TEXT_BYTES = 2_000_000;
const MOST_CHECKPOINT_BYTES = 100_000_000;
export const PASTED_NAME = "pasted.txt";

/**
 * @param {Blob} blob
 * @param {number} most
 * @returns {Promise<Uint8Array<ArrayBuffer>>}
 */
async function bytesOf(blob, most) {
  if (blob.size === 0) throw new Error("it is empty");
  if (blob.size > most) {
    throw new Error(`it has ${countText(blob.size, "byte")}, and the limit is ${most / 1e6} MB`);
  }
  return new Uint8Array(await blob.arrayBuffer());
}

/** @returns {"text" | "lines"} */
function chosenKind() {
  return inputById("as-lines").checked ? "lines" : "text";
}

/**
 * @param {App} app
 * @param {string} name
 * @param {Blob} blob
 * @returns {Promise<void>}
 */
function trainOn(app, name, blob) {
  const called = name === PASTED_NAME ? "The pasted text" : `“${shortened(name, 60)}”`;
  return app.attempt(`${called} cannot be trained on`, async () => {
    const source = { name, bytes: await bytesOf(blob, MOST_TEXT_BYTES), kind: chosenKind() };
    await app.restart({ experiment: "" }, source);
    app.ownSource = source;
    app.show("train");
    app.session.play();
  });
}

/**
 * @param {App} app
 * @param {File} file
 * @returns {Promise<void>}
 */
function openCheckpointFile(app, file) {
  return app.attempt(`“${shortened(file.name, 60)}” cannot be opened as a checkpoint`, async () =>
    app.openCheckpoint(file.name, await bytesOf(file, MOST_CHECKPOINT_BYTES)),
  );
}

/**
 * @param {string} id of a button, beside which is the hidden input ID-file
 * @param {(file: File) => unknown} take
 */
function connectPicker(id, take) {
  const input = inputById(`${id}-file`);
  byId(id).addEventListener("click", () => input.click());
  input.addEventListener("change", () => {
    if (input.files?.length) take(input.files[0]);
    input.value = ""; // so that the same file can be chosen again
  });
}

/**
 * A file may be dropped anywhere. A browser would otherwise open it in place of the page.
 * @param {App} app
 */
function connectDropping(app) {
  /** @type {(event: DragEvent) => boolean} */
  const hasFiles = (event) => event.dataTransfer?.types.includes("Files") ?? false;
  addEventListener("dragover", (event) => {
    if (!hasFiles(event)) return;
    event.preventDefault();
    document.body.classList.add("dropping");
  });
  addEventListener("dragleave", () => document.body.classList.remove("dropping"));
  addEventListener("drop", (event) => {
    if (!hasFiles(event)) return;
    event.preventDefault();
    document.body.classList.remove("dropping");
    const [file, ...others] = event.dataTransfer?.files ?? [];
    if (others.length) {
      void app.attempt("Those files cannot be used", () => {
        throw new Error("the page takes one at a time");
      });
    } else if (/\.safetensors$/i.test(file.name)) void openCheckpointFile(app, file);
    else void trainOn(app, file.name, file);
  });
}

/**
 * @param {App} app
 * @returns {string}
 */
function describeSource({ session }) {
  const { characters, lines, vocabulary } = session.abouts[0];
  const { kind, name } = session.source;
  const amount = lines ? countText(lines, "line") : countText(characters, "character");
  const notices = session.runs[0].engine.notices.map((notice) => ` Note that ${notice}.`).join("");
  const called = kind === "tales" ? "the built-in tales" : `“${shortened(name, 60)}”`;
  const kinds = `${vocabulary} kinds of character`;
  return `The models train on ${called}: ${amount}, with ${kinds}.${notices}`;
}

/**
 * @param {App} app
 * @returns {() => void} draws the view "Your text"
 */
export function uploads(app) {
  connectPicker("choose-text", (file) => trainOn(app, file.name, file));
  connectPicker("choose-checkpoint", (file) => openCheckpointFile(app, file));
  connectDropping(app);
  byId("use-pasted").addEventListener("click", () =>
    trainOn(app, PASTED_NAME, new Blob([inputById("pasted").value])),
  );
  byId("use-own").addEventListener("click", () => {
    if (app.ownSource) void trainOn(app, app.ownSource.name, new Blob([app.ownSource.bytes]));
  });
  byId("use-tales").addEventListener("click", () =>
    app.attempt("The tales cannot be trained on", () => app.restart({}, app.tales)),
  );

  return () => {
    setText(byId("source-note"), describeSource(app));
    byId("use-tales").hidden = app.session.source.kind === "tales";
    byId("use-own").hidden = !app.ownSource;
    setText(byId("use-own"), `Train on “${shortened(app.ownSource?.name ?? "", 24)}” again`);
  };
}
