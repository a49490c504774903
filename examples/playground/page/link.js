// A setup as the end of the page's address, as in #models=post:warmup=0,pre:norm=layer&lr=0.01&...
import { experimentNamed, setupOf } from "./experiments.js";
import { choiceOf, MOST_MODELS, NUMBER_KEYS, readNumber, usualSetup } from "./setup.js";
import { shortened } from "./words.js";

const LONGEST_LINK = 20_000;

/**
 * @param {Choice} choice
 * @returns {string}
 */
function writeChoice({ placement, norm, warmup }) {
  const parts = [encodeURIComponent(placement)];
  if (norm !== choiceOf(placement).norm) parts.push(`norm=${encodeURIComponent(norm)}`);
  if (warmup !== null) parts.push(`warmup=${warmup}`);
  return parts.join(":");
}

/**
 * The models come first and the text last, so that a link that was cut short can be told.
 * @param {Setup} setup
 * @param {Source["kind"]} text
 * @returns {string}
 */
export function writeLink(setup, text) {
  const parts = [`models=${setup.models.map(writeChoice).join(",")}`];
  for (const key of NUMBER_KEYS) parts.push(`${key}=${setup[key]}`);
  if (setup.moves.length) {
    parts.push(`moves=${setup.moves.map(({ step, lr }) => `${step}:${lr}`).join(",")}`);
  }
  if (setup.experiment) parts.push(`experiment=${setup.experiment}`);
  return `#${parts.join("&")}&text=${text}`;
}

/**
 * @param {string} name
 * @param {Entry[]} entries
 * @param {string} kind
 * @returns {string}
 */
function knownName(name, entries, kind) {
  const spelled = entries.find((entry) => entry.name.toLowerCase() === name.toLowerCase())?.name;
  if (!spelled) throw new Error(`this page has no ${kind} called “${shortened(name, 30)}”`);
  return spelled;
}

/**
 * @param {string} text
 * @param {Catalog} catalog
 * @returns {Choice}
 */
function readChoice(text, catalog) {
  const [placement, ...settings] = text.split(":");
  const choice = choiceOf(knownName(placement, catalog.placements, "placement"));
  for (const setting of settings) {
    const [key, value = ""] = setting.split("=");
    if (key === "norm") choice.norm = knownName(value, catalog.norms, "norm");
    else if (key === "warmup") choice.warmup = readNumber("warmup", value);
    else throw new Error(`a model has no setting called “${shortened(key, 30)}”`);
  }
  return choice;
}

/**
 * @param {string} text
 * @returns {Move[]}
 */
function readMoves(text) {
  const moves = text.split(",").map((move) => {
    const [step, lr = ""] = move.split(":");
    return { step: readNumber("steps", step), lr: readNumber("lr", lr) };
  });
  if (moves.some((move, i) => i > 0 && move.step <= moves[i - 1].step)) {
    throw new Error("its moves of the learning rate are out of order");
  }
  return moves;
}

/**
 * A link that was written by hand, such as #experiment=warmup&seed=3, need not give everything.
 * @param {string} hash
 * @param {Catalog} catalog
 * @returns {{setup: Setup, text: Source["kind"]}}
 */
export function readLink(hash, catalog) {
  if (hash.length > LONGEST_LINK) throw new Error(`it is over ${LONGEST_LINK} characters long`);
  const given = new URLSearchParams(hash.slice(1));
  const text = given.get("text") ?? (given.has("models") ? "" : "tales");
  if (text !== "tales" && text !== "text" && text !== "lines") {
    throw new Error("it seems to be cut short, for it should end with text=tales, text or lines");
  }

  const name = given.get("experiment");
  const experiment = experimentNamed(name ?? "");
  if (name !== null && !experiment) {
    throw new Error(`this page has no experiment called “${shortened(name, 30)}”`);
  }
  const setup = experiment ? setupOf(experiment) : usualSetup();
  const itsModels = JSON.stringify(setup.models);
  for (const [key, value] of given) {
    const number = NUMBER_KEYS.find((known) => known === key);
    if (number) setup[number] = readNumber(number, value);
    else if (key === "models") setup.models = value.split(",").map((m) => readChoice(m, catalog));
    else if (key === "moves") setup.moves = readMoves(value);
    else if (key !== "text" && key !== "experiment") {
      throw new Error(`this page has no setting called “${shortened(key, 30)}”`);
    }
  }
  if (setup.models.length > MOST_MODELS) throw new Error(`it has over ${MOST_MODELS} models`);
  if (JSON.stringify(setup.models) !== itsModels || text !== "tales") setup.experiment = "";
  return { setup, text };
}
