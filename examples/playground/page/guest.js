// A checkpoint that the user has opened, to look inside.
import { Engine } from "./engine.js";
import { causeOf } from "./words.js";

export class Guest {
  sample = "";
  /** A sentence on its loss */
  score = "Its loss is being measured.";

  /** A large model takes minutes to score, so that has a worker of its own. */
  #scorer = new Engine();

  /**
   * @param {string} name
   * @param {Engine} engine
   * @param {About} about
   */
  constructor(name, engine, about) {
    this.name = name;
    this.engine = engine;
    this.about = about;
  }

  /**
   * @param {string} name
   * @param {Uint8Array} checkpoint
   * @param {Source} source to score it on
   * @param {() => void} onChange is called when the sample, and then the loss, is known
   * @returns {Promise<Guest>}
   */
  static async open(name, checkpoint, source, onChange) {
    const engine = new Engine();
    const guest = new Guest(name, engine, await engine.open(checkpoint));
    void guest.#examine(checkpoint, source, onChange);
    return guest;
  }

  close() {
    this.engine.close();
    this.#scorer.close();
  }

  /**
   * @param {Uint8Array} checkpoint
   * @param {Source} source
   * @param {() => void} onChange
   * @returns {Promise<void>}
   */
  async #examine(checkpoint, source, onChange) {
    try {
      await this.#scorer.open(checkpoint);
      this.sample = await this.#scorer.sample();
      onChange();
      const loss = await this.#scorer.score(source.bytes);
      this.score =
        loss === null
          ? `It was not validated on ${source.name}, so it has no loss here.`
          : `Its validation loss on ${source.name} is ${loss.toFixed(4)}.`;
    } catch (error) {
      this.score = `Its loss cannot be measured: ${causeOf(error)}.`;
    }
    this.#scorer.close();
    onChange();
  }
}
