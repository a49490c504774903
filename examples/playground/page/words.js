// How the page spells names and numbers.

const PAPERS_NAMES = new Map([
  ["post", "Post-LN"],
  ["pre", "Pre-LN"],
  ["peri", "Peri-LN"],
  ["ngpt", "nGPT"],
  ["none", "No norm"],
  ["rezero", "ReZero"],
  ["rms", "RMSNorm"],
  ["layer", "LayerNorm"],
]);

/**
 * @param {string} name of a placement or a norm, as the library spells it
 * @returns {string}
 */
export function titleOf(name) {
  return PAPERS_NAMES.get(name) ?? name;
}

/**
 * @param {number | null} loss
 * @returns {string}
 */
export function lossText(loss) {
  return loss !== null && loss < 100 ? loss.toFixed(2) : amountText(loss);
}

/**
 * Three significant digits, as in 0.177, 43,500 and 2.1e+12
 * @param {number | null} value
 * @returns {string}
 */
export function amountText(value) {
  if (value === null) return "not finite";
  if (value !== 0 && (value >= 1e7 || value < 1e-4)) return value.toExponential(1);
  return value.toLocaleString("en-US", { maximumSignificantDigits: 3 });
}

/**
 * @param {number} count
 * @param {string} thing
 * @returns {string} as "1 step" and "2,000 steps"
 */
export function countText(count, thing) {
  return `${count.toLocaleString("en-US")} ${thing}${count === 1 ? "" : "s"}`;
}

/**
 * @param {string} character
 * @returns {string} a mark for one that cannot be seen
 */
export function visible(character) {
  return { " ": "␣", "\n": "↵", "\t": "⇥" }[character] ?? character;
}

/**
 * @param {unknown} error
 * @returns {string}
 */
export function causeOf(error) {
  return error instanceof Error ? error.message : String(error);
}

/**
 * @param {string} text
 * @param {number} most
 * @returns {string} cut short, if it is longer than that
 */
export function shortened(text, most) {
  return text.length > most ? `${text.slice(0, most)}…` : text;
}
