// What the page is showing, and every way to change it.
import { showProblem } from "./dom.js";
import { Engine, prepareEngines, unpack } from "./engine.js";
import { Guest } from "./guest.js";
import { readLink, writeLink } from "./link.js";
import { Session } from "./session.js";
import { LIMITS, usualSetup } from "./setup.js";
import { causeOf } from "./words.js";

const FRAME_TIME = 90; // milliseconds between drawings, which leaves the cores to the models
const CLICK_TIME = 500; // milliseconds from pressing a button to letting go
const FURTHER_STEPS = 200; // that a finished run is extended by

/** @typedef {"train" | "inside" | "text" | "away"} View */

export class App {
  /** @type {View} */
  view = "train";
  /** The model that "Look inside" shows: its place in the session, or -1 for the guest */
  inspected = 0;
  /** @type {Guest | null} */
  guest = null;
  /** The user's text, which is kept while the tales are in use @type {Source | null} */
  ownSource = null;
  /** Each draws a part of the page. @type {(() => void)[]} */
  drawers = [];

  /** Null only while the page starts @type {Session | null} */
  #session = null;
  /** The changes that are waiting, the one in hand first @type {string[]} */
  #pending = [];
  #queue = Promise.resolve();
  #isDrawingDue = false;
  #drawnAt = 0;
  #refusedAt = -Infinity;

  /**
   * @param {Catalog} catalog
   * @param {Source} tales
   */
  constructor(catalog, tales) {
    this.catalog = catalog;
    this.tales = tales;
  }

  /** @returns {Promise<App>} with the models of the page's address, or else the usual ones */
  static async start() {
    const [bytes] = await Promise.all([unpack("packed-text"), prepareEngines()]);
    const engine = new Engine();
    const app = new App(await engine.catalog(), { name: "data/tales.txt", bytes, kind: "tales" });
    engine.close();
    if (location.hash) await app.followAddress();
    if (!app.#session) app.#adopt(await Session.start(usualSetup(), app.tales));
    return app;
  }

  /** @returns {Session} */
  get session() {
    return /** @type {Session} */ (this.#session);
  }

  /** @returns {boolean} whether some change is yet to take effect */
  get isChanging() {
    return this.#pending.length > 0;
  }

  /** @returns {string} the address that repeats this session */
  get link() {
    return location.href.split("#")[0] + writeLink(this.session.setup, this.session.source.kind);
  }

  /** Draws soon, and only once however often it is asked to */
  redraw() {
    if (this.#isDrawingDue) return;
    this.#isDrawingDue = true;
    const draw = () => {
      this.#isDrawingDue = false;
      this.#drawnAt = performance.now();
      this.drawNow();
    };
    const wait = this.#drawnAt + FRAME_TIME - performance.now();
    setTimeout(draw, this.session.isPlaying ? wait : 0);
  }

  /** Draws at once, as the answer to a click */
  drawNow() {
    for (const drawer of this.drawers) drawer();
  }

  /** @param {View} view */
  show(view) {
    this.view = view;
    if (view === "inside") void this.session.pause();
    this.drawNow();
  }

  /**
   * Makes one change after another. One that fails gives a message, and leaves all as it was.
   * @param {string} refusal how that message begins
   * @param {() => unknown} change
   * @param {string} [key] a waiting change is dropped if a later one has the same key
   * @returns {Promise<void>}
   */
  attempt(refusal, change, key = "") {
    this.#pending.push(key);
    this.#queue = this.#queue.then(async () => {
      try {
        if (key && this.#pending.includes(key, 1)) return;
        await change();
      } catch (error) {
        this.#refusedAt = performance.now();
        showProblem(`${refusal}: ${causeOf(error)}. Nothing has been changed.`);
      } finally {
        this.#pending.shift();
        this.drawNow();
      }
    });
    // A click that leaves a field sets off that field's change too, whose message must last.
    if (performance.now() - this.#refusedAt > CLICK_TIME) showProblem("");
    this.drawNow();
    return this.#queue;
  }

  /**
   * Starts new models. The old ones are closed only once that has worked.
   * @param {Setup} setup
   * @param {Source} source
   * @returns {Promise<void>}
   */
  async replaceSession(setup, source) {
    this.#adopt(await Session.start(setup, source));
    this.recordInAddress();
  }

  /** @param {Session} session */
  #adopt(session) {
    this.#session?.close();
    this.#session = session;
    session.onChange = () => this.redraw();
    if (this.inspected >= session.runs.length) this.inspected = 0;
  }

  recordInAddress() {
    history.replaceState(null, "", this.link);
  }

  /**
   * Starts again with some settings changed, at the rate that the slider shows. If the old models
   * were training, the new ones do.
   * @param {Partial<Setup>} changes
   * @param {Source} source
   * @returns {Promise<void>}
   */
  async restart(changes, source = this.session.source) {
    const old = this.session;
    const { isPlaying } = old;
    const setup = { ...old.setup, lr: old.rate, moves: old.plannedMoves, ...changes };
    await this.replaceSession(setup, source);
    if (isPlaying) this.session.play();
  }

  /** Gives a finished session more steps, if it can have them. */
  extendIfFinished() {
    const { session } = this;
    if (!session.isFinished || !session.hasSurvivors) return;
    session.extendTo(Math.min(session.step + FURTHER_STEPS, LIMITS.steps.most));
    this.recordInAddress();
  }

  /** @returns {Promise<void>} */
  followAddress() {
    const { hash } = location;
    return this.attempt("This link cannot be followed", async () => {
      const { setup, text } = readLink(hash, this.catalog);
      const own = text !== "tales" && this.ownSource ? { ...this.ownSource, kind: text } : null;
      await this.replaceSession(setup, own ?? this.tales);
      if (text === "tales" || own) return;
      const reading = text === "lines" ? "as a list of lines" : "as running text";
      showProblem(
        "This link was made with someone's own text, which a link does not carry. Its settings " +
          `are in place, on the tales. To repeat the run, load that text under “Your text”, ` +
          `${reading}.`,
      );
    });
  }

  /**
   * @param {string} name
   * @param {Uint8Array} bytes
   * @returns {Promise<void>}
   */
  async openCheckpoint(name, bytes) {
    const guest = await Guest.open(name, bytes, this.session.source, () => this.redraw());
    this.guest?.close();
    this.guest = guest;
    this.inspected = -1;
    this.show("inside");
  }
}
