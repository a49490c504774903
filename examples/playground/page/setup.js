// The settings of a run: their defaults and limits, and the command that repeats them.
import { shortened } from "./words.js";

export const MOST_MODELS = 4;

/** @type {Record<NumberKey, {label: string, least: number, most: number, isWhole: boolean}>} */
export const LIMITS = {
  lr: { label: "the learning rate", least: 0.0001, most: 1, isWhole: false },
  layers: { label: "the number of layers", least: 1, most: 48, isWhole: true },
  width: { label: "the width", least: 4, most: 256, isWhole: true },
  warmup: { label: "the warm-up", least: 0, most: 20_000, isWhole: true },
  init_std: { label: "the initial spread", least: 0.001, most: 10, isWhole: false },
  seed: { label: "the seed", least: 0, most: 999_999_999, isWhole: true },
  steps: { label: "the number of steps", least: 1, most: 20_000, isWhole: true },
};

export const NUMBER_KEYS = /** @type {NumberKey[]} */ (Object.keys(LIMITS));

// The rate stays constant after the warm-up, so that it is always what the slider says.
const FIXED_FLAGS = "--heads 2 --context 32 --batch 8 --schedule constant";

/**
 * @param {string} placement
 * @param {Partial<Choice>} [more]
 * @returns {Choice}
 */
export function choiceOf(placement, more = {}) {
  return { placement, norm: "rms", warmup: null, ...more };
}

/** @returns {Setup} what the page opens with */
export function usualSetup() {
  return {
    models: [choiceOf("post"), choiceOf("pre"), choiceOf("peri"), choiceOf("ngpt", { warmup: 0 })],
    lr: 0.01,
    layers: 8,
    width: 32,
    warmup: 30,
    init_std: 0.1,
    seed: 1,
    steps: 300,
    moves: [],
    experiment: "",
  };
}

/**
 * @param {NumberKey} key
 * @param {string} text as it was typed; a decimal comma is allowed
 * @returns {number}
 */
export function readNumber(key, text) {
  const { label, least, most, isWhole } = LIMITS[key];
  const digits = isWhole ? text.replace(/,(?=\d{3}\b)/g, "") : text.replace(",", ".");
  const value = digits.trim() ? Number(digits) : NaN;
  if (value >= least && value <= most && (!isWhole || Number.isInteger(value))) return value;
  const kind = isWhole ? "a whole number" : "a number";
  const range = `from ${least} to ${most.toLocaleString("en-US")}`;
  throw new Error(`${label} must be ${kind} ${range}, not “${shortened(text, 20)}”`);
}

/**
 * @param {Setup} setup
 * @param {number} step
 * @returns {number} the learning rate for the steps after that one
 */
export function rateAfter(setup, step) {
  return setup.moves.findLast((move) => move.step <= step)?.lr ?? setup.lr;
}

/**
 * The flags of train for one model. The bridge is given the same ones.
 * @param {Setup} setup
 * @param {Choice} choice
 * @param {Source} source
 * @returns {string}
 */
export function flagsFor(setup, choice, source) {
  const numbers = { ...setup, warmup: choice.warmup ?? setup.warmup };
  return [
    `--placement ${choice.placement} --norm ${choice.norm}`,
    ...NUMBER_KEYS.map((key) => `--${key} ${numbers[key]}`),
    FIXED_FLAGS,
    ...(source.kind === "lines" ? ["--lines 1"] : []),
  ].join(" ");
}

/**
 * @param {string} name
 * @returns {string} a word that a shell reads back as that file's name, and train as no flag
 */
export function shellWord(name) {
  const path = name.startsWith("-") ? `./${name}` : name;
  return /^[\w./-]+$/.test(path) ? path : `'${path.replaceAll("'", "'\\''")}'`;
}

/**
 * The commands that repeat one model's run. Each move of the rate stops it and resumes it.
 * @param {Setup} setup
 * @param {Choice} choice
 * @param {Source} source
 * @param {string} checkpoint
 * @returns {string[]}
 */
export function commandsFor(setup, choice, source, checkpoint) {
  const moves = setup.moves.filter((move) => move.step < setup.steps);
  const stages = [
    `${flagsFor(setup, choice, source)} --out ${shellWord(checkpoint)}`,
    ...moves.map((move) => `--resume ${shellWord(checkpoint)} --lr ${move.lr}`),
  ];
  return stages.map((flags, i) => {
    const stop = i < moves.length ? ` --stop_after ${moves[i].step}` : "";
    return `build/train ${shellWord(source.name)} ${flags}${stop}`;
  });
}
