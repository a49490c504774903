// One sublayer of a placement, drawn from the ops that it records. The stream runs along the
// bottom from left to right, and the branch goes over it.
import { svg } from "./dom.js";

const DIAGRAM = { width: 240, height: 76, branchY: 17, streamY: 58, fork: 34, slot: 34 };

/** Ops whose other input is learned or constant */
const SIGNS = new Map([
  ["unit", "U"],
  ["mul", "×a"],
  ["scale", "×c"],
  ["add", "+b"],
]);

/**
 * @param {string} op
 * @returns {string}
 */
function signOf(op) {
  return SIGNS.get(op) ?? op;
}

/**
 * Boxes at equal distances between two places
 * @param {string[]} ops
 * @param {number} left
 * @param {number} right
 * @param {number} y
 * @returns {SVGElement[]}
 */
function boxesAlong(ops, left, right, y) {
  const room = (right - left) / ops.length;
  return ops.map((op, index) => {
    const x = left + room * (index + 0.5);
    const width = Math.min(op === "F" ? 38 : 26, room - 4);
    const kind = { N: "norm", unit: "norm", F: "branch" }[op] ?? "other";
    return svg(
      "g",
      { class: kind },
      svg("rect", { x: x - width / 2, y: y - 12, width, height: 24, rx: kind === "norm" ? 12 : 4 }),
      svg("text", { x, y: y + 4.5 }, signOf(op).slice(0, 4)),
    );
  });
}

/**
 * @param {Wiring} wiring
 * @returns {string} an equation, for a placement that gives none
 */
export function equationOf({ skip, branch, join, tail }) {
  /** @type {(ops: string[], inner: string) => string} */
  const applied = (ops, inner) =>
    ops.reduce((text, op) => {
      const forms = { mul: `a * ${text}`, scale: `c ${text}`, add: `(${text} + b)` };
      return new Map(Object.entries(forms)).get(op) ?? `${signOf(op)}(${text})`;
    }, inner);
  if (!join) return "Its own mix of streams and branches";
  const sides = [applied(skip, "x"), applied(branch, "x")];
  const sum = sides.join(" + ");
  const needsBrackets = tail[0] === "mul" || tail[0] === "scale";
  if (join === "add") return applied(tail, needsBrackets ? `(${sum})` : sum);
  return applied(tail, `${join}(${sides.join(", ")})`);
}

/**
 * Where the branch meets the stream: a sum, or some other mix, such as nGPT's
 * @param {string} join
 * @param {number} x
 * @returns {SVGElement}
 */
function joint(join, x) {
  const y = DIAGRAM.streamY;
  if (join !== "add") {
    return svg(
      "g",
      { class: "other" },
      svg("rect", { x: x - 17, y: y - 10, width: 34, height: 20, rx: 4 }),
      svg("text", { x, y: y + 4 }, "mix"),
    );
  }
  return svg(
    "g",
    { class: "other" },
    svg("circle", { cx: x, cy: y, r: 10 }),
    svg("path", { d: `M${x - 5} ${y}h10M${x} ${y - 5}v10`, class: "wire" }),
  );
}

/**
 * @param {Wiring} wiring
 * @param {string} description for those who cannot see it
 * @returns {SVGElement}
 */
export function diagramOf({ skip, branch, join, tail }, description) {
  const { width, height, branchY, streamY, fork, slot } = DIAGRAM;
  const end = width - 8;
  const meeting = end - 32 - Math.min(tail.length * slot, 90);
  const rising = `M${fork} ${streamY}V${branchY + 8}q0 -8 8 -8`;
  const over = `${rising}H${meeting - 8}q8 0 8 8V${streamY - 12}`;
  return svg(
    "svg",
    { viewBox: `0 0 ${width} ${height}`, class: "diagram", role: "img", "aria-label": description },
    svg("text", { x: 7, y: streamY + 4, class: "variable" }, "x"),
    svg("path", { d: over, class: "wire" }),
    svg("path", { d: `M${meeting - 4} ${streamY - 17}h8l-4 7z`, class: "arrow" }),
    svg("path", { d: `M17 ${streamY}H${end - 4}`, class: join ? "stream" : "stream several" }),
    svg("path", { d: `M${end - 6} ${streamY - 6}l11 6l-11 6z`, class: "arrow" }),
    ...boxesAlong(branch, fork + 8, meeting - 8, branchY),
    ...boxesAlong(skip, fork + 8, meeting - 18, streamY),
    joint(join, meeting),
    ...boxesAlong(tail, meeting + 18, end - 10, streamY),
  );
}
