// Models that train side by side. They go in rounds of a few steps, and wait for each other after
// each, so that a move of the learning rate reaches all of them at the same step.
import { Run } from "./run.js";
import { flagsFor, rateAfter } from "./setup.js";

const MEASURE_EVERY = 10; // steps
const SAMPLE_EVERY = 1000; // milliseconds
const ROUND_TIME = 150; // milliseconds; a pause waits for the end of a round

export class Session {
  /** That every model has taken */
  step = 0;
  /** Whether it goes on after this round */
  isPlaying = false;
  /** Whether the last step is taken and scored */
  isFinished = false;
  /** Called after any change @type {() => void} */
  onChange = () => {};

  /** Where the round in hand will end */
  #target = 0;
  #stepsInRound = 1;
  #sampledAt = 0;
  /** The rounds in hand @type {Promise<void> | null} */
  #working = null;

  /**
   * @param {Setup} setup
   * @param {Source} source
   * @param {Run[]} runs
   * @param {Started[]} abouts
   */
  constructor(setup, source, runs, abouts) {
    this.setup = setup;
    this.source = source;
    this.runs = runs;
    this.abouts = abouts;
  }

  /**
   * Fails, and leaves nothing behind, if the bridge refuses the text or any model.
   * @param {Setup} setup
   * @param {Source} source
   * @returns {Promise<Session>}
   */
  static async start(setup, source) {
    const runs = setup.models.map((_, index) => new Run(setup, index));
    try {
      const starting = runs.map(async (run) => {
        const about = await run.engine.start(flagsFor(setup, run.choice, source), source.bytes);
        await run.measure(false);
        return about;
      });
      return new Session(setup, source, runs, await Promise.all(starting));
    } catch (error) {
      for (const run of runs) run.engine.close();
      throw error;
    }
  }

  close() {
    this.isPlaying = false;
    this.onChange = () => {};
    for (const run of this.runs) run.engine.close();
  }

  /** @returns {boolean} whether no round is in hand */
  get isIdle() {
    return this.#working === null;
  }

  /** @returns {boolean} */
  get hasSurvivors() {
    return this.runs.some((run) => !run.hasEnded);
  }

  /** @returns {number} that the next round will have */
  get rate() {
    return rateAfter(this.setup, this.#target);
  }

  /** @returns {Move[]} those that a link brought, if training has not begun */
  get plannedMoves() {
    return this.#target === 0 ? this.setup.moves : [];
  }

  /**
   * Takes effect after the round in hand, and replaces any later moves that a link brought.
   * @param {number} lr
   */
  moveRate(lr) {
    const { setup } = this;
    setup.moves = setup.moves.filter((move) => move.step < this.#target);
    if (this.#target === 0) setup.lr = lr;
    else if (lr !== this.rate) setup.moves.push({ step: this.#target, lr });
    this.onChange();
  }

  /**
   * @param {number} steps
   * @returns {boolean} false if the models are that far already
   */
  extendTo(steps) {
    if (steps <= this.#target) return false;
    this.setup.steps = steps;
    this.isFinished &&= !this.hasSurvivors;
    this.onChange();
    return true;
  }

  play() {
    this.isPlaying = true;
    this.#work();
  }

  /** @returns {Promise<void>} once the round in hand is over */
  async pause() {
    this.isPlaying = false;
    this.onChange();
    await this.#working;
  }

  /** @returns {Promise<void>} */
  async stepOnce() {
    await this.pause();
    await this.#work();
  }

  /** @returns {Promise<void>} after one round, or as many as it plays for */
  #work() {
    this.#working ??= this.#rounds().finally(() => {
      this.#working = null;
      this.isPlaying = false;
      this.onChange();
    });
    this.onChange();
    return this.#working;
  }

  /** @returns {Promise<void>} */
  async #rounds() {
    while (!this.isFinished) {
      if (!this.#isAtEnd()) await this.#round();
      if (!this.isPlaying || this.#isAtEnd()) await this.#takeStock();
      if (!this.isPlaying) break;
    }
  }

  /** @returns {boolean} */
  #isAtEnd() {
    return this.step >= this.setup.steps || !this.hasSurvivors;
  }

  /** @returns {number} no further than the next measurement, move of the rate, or the end */
  #endOfRound() {
    return Math.min(
      this.step + (this.isPlaying ? this.#stepsInRound : 1),
      this.step - (this.step % MEASURE_EVERY) + MEASURE_EVERY,
      this.setup.moves.find((move) => move.step > this.step)?.step ?? Infinity,
      this.setup.steps,
    );
  }

  /** @returns {Promise<void>} */
  async #round() {
    const settings = `lr=${this.rate} steps=${this.setup.steps}`;
    const target = this.#endOfRound();
    this.#target = target;
    const began = performance.now();
    const isMeasured = target % MEASURE_EVERY === 0;
    const isSampled = isMeasured && began - this.#sampledAt > SAMPLE_EVERY;
    await this.#forEachRun(async (run) => {
      run.losses.push(...(await run.engine.train(settings, target)));
      if (isMeasured || run.losses.length < target) await run.measure(false);
      if (isSampled) run.sample = await run.engine.sample();
    });

    const eachStep = (performance.now() - began) / (target - this.step);
    if (!isMeasured) this.#stepsInRound = Math.ceil(ROUND_TIME / eachStep);
    if (isSampled) this.#sampledAt = began;
    this.step = target;
    this.onChange();
  }

  /**
   * Brings the measurements and samples up to date, at a pause or at the end.
   * @returns {Promise<void>}
   */
  async #takeStock() {
    const whole = this.#isAtEnd();
    await this.#forEachRun(async (run) => {
      run.sample = await run.engine.sample();
      if (whole || run.latest.step < this.step) await run.measure(whole);
    });
    this.isFinished = (whole || !this.hasSurvivors) && this.#isAtEnd();
  }

  /**
   * No more work at once than there are cores, since more would only keep the page waiting.
   * @param {(run: Run) => Promise<void>} work
   * @returns {Promise<void>}
   */
  async #forEachRun(work) {
    const waiting = this.runs.values(); // shared, so that each run is taken once
    const takeInTurn = async () => {
      for (const run of waiting) await run.attempt(() => work(run));
    };
    await Promise.all(Array.from({ length: navigator.hardwareConcurrency }, takeInTurn));
  }
}
