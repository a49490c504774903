// A worker holds one instance of the bridge, and so one model. Its first message is the compiled
// module, and each later one is a call. It gives the C library the three standard streams, and no
// more of a system than that.

/**
 * @typedef {object} Exports
 * @property {WebAssembly.Memory} memory
 * @property {() => void} _initialize
 * @property {(size: number) => number} malloc
 * @property {(pointer: number) => void} free
 * @property {(stream: number) => number} fflush
 */

const NO_SUCH_DESCRIPTOR = 8; // WASI's EBADF

/** @type {Promise<WebAssembly.Instance> | undefined} */
let starting;
/** @type {Exports} */
let bridge;
/** @type {Uint8Array} */
let unread = new Uint8Array();
/** @type {Record<number, Uint8Array[]>} what has been written, by descriptor */
let written = {};

/**
 * Hands each buffer of an array of C's `struct iovec` to `transfer`, and stores the sum of the
 * bytes that it moved.
 * @param {number} vectors
 * @param {number} count
 * @param {number} result
 * @param {(buffer: Uint8Array) => number} transfer
 * @returns {number}
 */
function eachBuffer(vectors, count, result, transfer) {
  const view = new DataView(bridge.memory.buffer);
  let moved = 0;
  for (let i = 0; i < count; i++) {
    const start = view.getUint32(vectors + 8 * i, true);
    const size = view.getUint32(vectors + 8 * i + 4, true);
    moved += transfer(new Uint8Array(view.buffer, start, size));
  }
  view.setUint32(result, moved, true);
  return 0;
}

/** @type {Record<string, (...args: number[]) => number>} */
const SYSTEM = {
  fd_read: (_descriptor, vectors, count, result) =>
    eachBuffer(vectors, count, result, (buffer) => {
      const piece = unread.subarray(0, buffer.length);
      buffer.set(piece);
      unread = unread.subarray(piece.length);
      return piece.length;
    }),
  fd_write: (descriptor, vectors, count, result) =>
    eachBuffer(vectors, count, result, (buffer) => {
      written[descriptor].push(buffer.slice());
      return buffer.length;
    }),
  proc_exit: () => {
    throw new Error("the bridge gave up");
  },
};

/**
 * @param {WebAssembly.Module} module
 * @returns {Promise<WebAssembly.Instance>}
 */
async function instantiate(module) {
  const calls = WebAssembly.Module.imports(module).map(({ name }) => [
    name,
    SYSTEM[name] ?? (() => NO_SUCH_DESCRIPTOR),
  ]);
  const instance = await WebAssembly.instantiate(module, {
    wasi_snapshot_preview1: Object.fromEntries(calls),
  });
  bridge = /** @type {Exports} */ (/** @type {unknown} */ (instance.exports));
  bridge._initialize();
  return instance;
}

/**
 * Copies a string or bytes into the instance, with a NUL after them.
 * @param {string | Uint8Array} value
 * @returns {number} a pointer, for free
 */
function copyIn(value) {
  const bytes = typeof value === "string" ? new TextEncoder().encode(value) : value;
  const pointer = bridge.malloc(bytes.length + 1);
  if (!pointer) throw new Error("out of memory");
  const copy = new Uint8Array(bridge.memory.buffer, pointer, bytes.length + 1);
  copy.set(bytes);
  copy[bytes.length] = 0;
  return pointer;
}

/**
 * @param {Uint8Array[]} pieces
 * @returns {Uint8Array}
 */
function concatenate(pieces) {
  const all = new Uint8Array(pieces.reduce((size, piece) => size + piece.length, 0));
  let at = 0;
  for (const piece of pieces) {
    all.set(piece, at);
    at += piece.length;
  }
  return all;
}

/**
 * @param {WebAssembly.Instance} instance
 * @param {Call} call
 * @returns {unknown}
 */
function perform(instance, call) {
  const exported = /** @type {(...args: number[]) => void} */ (
    instance.exports[`bridge_${call.name}`]
  );
  const args = call.args.map((value) => (typeof value === "number" ? value : copyIn(value)));
  unread = call.input ?? new Uint8Array();
  exported(...args);
  bridge.fflush(0);
  args.filter((_, i) => typeof call.args[i] !== "number").forEach((arg) => bridge.free(arg));

  const output = concatenate(written[1]);
  if (call.answer === "bytes") return output;
  const text = new TextDecoder().decode(output);
  return call.answer === "json" ? JSON.parse(text) : text;
}

/**
 * @param {WebAssembly.Instance} instance
 * @param {Call} call
 * @returns {Reply}
 */
function replyTo(instance, call) {
  written = { 1: [], 2: [] };
  const said = () => new TextDecoder().decode(concatenate(written[2]));
  try {
    const value = perform(instance, call);
    return { value, failed: false, said: said() };
  } catch (error) {
    return { failed: true, said: said() || String(error) };
  }
}

self.onmessage = (/** @type {MessageEvent} */ { data }) => {
  if (!starting) {
    starting = instantiate(data);
    return;
  }
  starting.then(
    (instance) => self.postMessage(replyTo(instance, data)),
    (error) => self.postMessage({ failed: true, said: String(error) }),
  );
};
