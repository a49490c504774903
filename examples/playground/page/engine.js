// The page's side of a worker: normtx.h, compiled to WebAssembly, with one model in it.
import { byId } from "./dom.js";

/** @type {WebAssembly.Module} */
let compiledBridge;
let workerAddress = "";

/**
 * One of the files that assemble.sh packed into the page
 * @param {string} id
 * @returns {Promise<Uint8Array<ArrayBuffer>>}
 */
export async function unpack(id) {
  const binary = atob(byId(id).textContent ?? "");
  const packed = new Uint8Array(binary.length);
  for (let i = 0; i < packed.length; i++) packed[i] = binary.charCodeAt(i);
  const stream = new Blob([packed]).stream().pipeThrough(new DecompressionStream("gzip"));
  return new Uint8Array(await new Response(stream).arrayBuffer());
}

/** @returns {Promise<void>} once an Engine can be made */
export async function prepareEngines() {
  compiledBridge = await WebAssembly.compile(await unpack("packed-bridge"));
  const source = byId("worker-source").textContent ?? "";
  workerAddress = URL.createObjectURL(new Blob([source], { type: "text/javascript" }));
}

/**
 * The programs' messages, without what only makes sense on a command line
 * @param {string} said standard error
 * @returns {string[]}
 */
function messagesIn(said) {
  return said
    .split("\n")
    .filter((line) => line)
    .map((line) =>
      line
        .replace(/^(error|notice): /, "")
        .replaceAll("standard input", "the text")
        .replace(/, or insist with --.*/, ""),
    );
}

export class Engine {
  /** What the calls so far had to say, short of failing @type {string[]} */
  notices = [];

  #worker = new Worker(workerAddress);
  /** A worker answers in order. @type {((reply: Reply) => void)[]} */
  #waiting = [];
  /** Why it takes no more calls, or "" */
  #ending = "";

  constructor() {
    this.#worker.postMessage(compiledBridge);
    this.#worker.onmessage = ({ data }) => this.#waiting.shift()?.(data);
    this.#worker.onerror = (event) => this.close(event.message || "the browser ended the worker");
  }

  /**
   * Ends the worker, which gives its memory back at once.
   * @param {string} [reason]
   */
  close(reason = "the model is closed") {
    this.#ending ||= reason;
    this.#worker.terminate();
    for (const take of this.#waiting.splice(0)) take({ failed: true, said: reason });
  }

  /**
   * Calls a function of bridge.h. After a failure, the engine is closed.
   * @param {Call} call
   * @returns {Promise<any>}
   */
  async #call(call) {
    if (this.#ending) throw new Error(this.#ending);
    this.#worker.postMessage(call);
    /** @type {Reply} */
    const reply = await new Promise((resolve) => this.#waiting.push(resolve));
    const messages = messagesIn(reply.said);
    if (reply.failed) {
      this.close(messages.at(-1));
      throw new Error(this.#ending);
    }
    this.notices.push(...messages);
    return reply.value;
  }

  /** @returns {Promise<Catalog>} */
  catalog() {
    return this.#call({ name: "catalog", args: [], answer: "json" });
  }

  /**
   * @param {string} flags
   * @param {Uint8Array} text
   * @returns {Promise<Started>}
   */
  start(flags, text) {
    return this.#call({ name: "start", args: [flags], input: text, answer: "json" });
  }

  /**
   * @param {Uint8Array} checkpoint
   * @returns {Promise<About>}
   */
  open(checkpoint) {
    return this.#call({ name: "open", args: [checkpoint, checkpoint.length], answer: "json" });
  }

  /**
   * @param {Uint8Array} text
   * @returns {Promise<number | null>}
   */
  score(text) {
    return this.#call({ name: "score", args: [], input: text, answer: "json" });
  }

  /**
   * @param {string} settings
   * @param {number} lastStep
   * @returns {Promise<number[]>}
   */
  train(settings, lastStep) {
    return this.#call({ name: "train", args: [settings, lastStep], answer: "json" });
  }

  /**
   * @param {boolean} whole
   * @returns {Promise<Measurement>}
   */
  measure(whole) {
    return this.#call({ name: "measure", args: [Number(whole)], answer: "json" });
  }

  /**
   * @param {string} prompt
   * @returns {Promise<Look>}
   */
  look(prompt) {
    return this.#call({ name: "look", args: [prompt], answer: "json" });
  }

  /** @returns {Promise<string>} */
  sample() {
    return this.#call({ name: "sample", args: [], answer: "text" });
  }

  /**
   * @param {"checkpoint" | "csv"} name
   * @returns {Promise<Uint8Array<ArrayBuffer>>}
   */
  file(name) {
    return this.#call({ name, args: [], answer: "bytes" });
  }
}
