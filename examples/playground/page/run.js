// One model of a session, and all that has been measured of it.
import { Engine } from "./engine.js";
import { causeOf, countText, titleOf } from "./words.js";

/** The largest number that a 16-bit float can hold */
export const FP16_LIMIT = 65_504;

/** These keep their colour wherever they stand. frame.css has seven. */
const COLOURED = ["post", "pre", "peri", "ngpt"];
const SPARE_COLOURS = [4, 5, 6, 3];

/**
 * @param {Choice[]} models
 * @param {number} index
 * @returns {string}
 */
function colourOf(models, index) {
  /** @type {(model: Choice, i: number) => boolean} */
  const hasOwn = ({ placement }, i) =>
    COLOURED.includes(placement) && models.findIndex((m) => m.placement === placement) === i;
  if (hasOwn(models[index], index)) return `colour${COLOURED.indexOf(models[index].placement)}`;
  const earlier = models.slice(0, index).filter((model, i) => !hasOwn(model, i));
  return `colour${SPARE_COLOURS[earlier.length]}`;
}

/**
 * Its placement, and whatever tells it from others of that placement
 * @param {Setup} setup
 * @param {Choice} choice
 * @returns {string}
 */
function labelOf(setup, choice) {
  const alike = setup.models.filter((other) => other.placement === choice.placement);
  const warmup = choice.warmup ?? setup.warmup;
  const details = [];
  if (alike.some((other) => other.norm !== choice.norm)) details.push(titleOf(choice.norm));
  if (alike.some((other) => (other.warmup ?? setup.warmup) !== warmup)) {
    details.push(warmup ? `${countText(warmup, "step")} of warm-up` : "no warm-up");
  }
  return titleOf(choice.placement) + (details.length ? ` with ${details.join(" and ")}` : "");
}

export class Run {
  engine = new Engine();
  /** Each step's training loss @type {number[]} */
  losses = [];
  /** @type {Measurement[]} */
  measurements = [];
  sample = "";
  /** Why its worker ended, or "" */
  failure = "";

  /**
   * @param {Setup} setup
   * @param {number} index
   */
  constructor(setup, index) {
    this.choice = setup.models[index];
    this.label = labelOf(setup, this.choice);
    this.colour = colourOf(setup.models, index);
    const isRepeat = setup.models.filter((m) => m.placement === this.choice.placement).length > 1;
    /** What its files are called, before the dot */
    this.stem = this.choice.placement + (isRepeat ? `-${index + 1}` : "");
  }

  /** @returns {Measurement} */
  get latest() {
    return this.measurements[this.measurements.length - 1];
  }

  /** @returns {boolean} */
  get hasEnded() {
    return this.failure !== "" || this.latest.verdict === "diverged";
  }

  /** @returns {number} the largest activation that was ever measured */
  get peak() {
    return Math.max(...this.measurements.map(({ largest }) => largest ?? Infinity));
  }

  /**
   * @param {boolean} whole on all of the validation text
   * @returns {Promise<void>}
   */
  async measure(whole) {
    const measurement = await this.engine.measure(whole);
    if (this.measurements.at(-1)?.step === measurement.step) this.measurements.pop();
    this.measurements.push(measurement);
  }

  /**
   * Works on the model unless it has ended. A failure ends this model alone.
   * @param {() => Promise<void>} work
   * @returns {Promise<void>}
   */
  async attempt(work) {
    if (this.hasEnded) return;
    try {
      await work();
    } catch (error) {
      this.failure = causeOf(error);
    }
  }
}
