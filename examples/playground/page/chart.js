// A chart of lines, as SVG that is as large as its frame.
import { html, svg } from "./dom.js";
import { amountText } from "./words.js";

const MARGIN = { left: 54, right: 12, top: 8, bottom: 36 };
const MOST_POINTS = 400; // of one line

/**
 * @param {Axis} axis
 * @param {number} most how many there is room for
 * @returns {number[]} round numbers
 */
function ticksOf(axis, most) {
  const [low, high] = [axis.least, axis.most].map((end) => (axis.isLog ? Math.log10(end) : end));
  const wanted = (high - low) / Math.max(1, most);
  const power = 10 ** Math.floor(Math.log10(wanted));
  const round = power * ([1, 2, 5].find((factor) => factor * power >= wanted) ?? 10);
  const gap = axis.isLog || axis.isWhole ? Math.max(1, round) : round;
  const ticks = [];
  for (let i = Math.ceil(low / gap - 1e-9); i * gap <= high + 1e-9; i++) ticks.push(i * gap || 0);
  return axis.isLog ? ticks.map((exponent) => Number(`1e${exponent}`)) : ticks;
}

/**
 * @param {Axis} axis
 * @param {number} value
 * @returns {string}
 */
function tickText(axis, value) {
  if (!axis.isLog || (value >= 0.001 && value <= 1000)) return amountText(value);
  const exponent = String(Math.round(Math.log10(value)));
  return `10${exponent.replace(/./g, (sign) => "⁰¹²³⁴⁵⁶⁷⁸⁹"[Number(sign)] ?? "⁻")}`;
}

/**
 * @param {Axis} axis
 * @param {number} from the pixel of its least value
 * @param {number} to and of its greatest
 * @returns {(value: number) => number} a value's pixel; what lies outside is drawn at the edge
 */
function scaleOf(axis, from, to) {
  /** @type {(value: number) => number} */
  const warp = (value) => (axis.isLog ? Math.log10(value) : value);
  const low = warp(axis.least);
  const span = warp(axis.most) - low;
  return (value) => {
    const share = Math.max(0, Math.min(1, (warp(value) - low) / span));
    return Math.round(10 * (from + share * (to - from))) / 10;
  };
}

/**
 * The geometry of one drawing
 * @typedef {object} Frame
 * @property {number} left
 * @property {number} right
 * @property {number} top
 * @property {number} bottom
 * @property {(value: number) => number} x
 * @property {(value: number) => number} y
 */

/**
 * @param {Plot} plot
 * @param {Frame} frame
 * @returns {SVGElement[]}
 */
function axesOf(plot, { left, right, top, bottom, x, y }) {
  const across = ticksOf(plot.x, (right - left) / (14 + 9 * String(plot.x.most).length)).flatMap(
    (value) => [
      svg("path", { d: `M${x(value)} ${bottom}v4`, class: "axis" }),
      svg("text", { x: x(value), y: bottom + 16, class: "tick" }, tickText(plot.x, value)),
    ],
  );
  const up = ticksOf(plot.y, (bottom - top) / 22).flatMap((value) => [
    svg("path", { d: `M${left} ${y(value)}H${right}`, class: "grid" }),
    svg("text", { x: left - 6, y: y(value) + 4, class: "tick end" }, tickText(plot.y, value)),
  ]);
  const turned = `translate(11 ${(top + bottom) / 2}) rotate(-90)`;
  return [
    ...up,
    ...across,
    svg("path", { d: `M${left} ${bottom}H${right}`, class: "axis" }),
    svg("text", { x: (left + right) / 2, y: bottom + 32, class: "label" }, plot.x.label),
    svg("text", { transform: turned, class: "label" }, plot.y.label),
  ];
}

/**
 * @param {Line} line
 * @param {Frame} frame
 * @returns {SVGElement}
 */
function strokeOf(line, { x, y }) {
  const stride = Math.ceil(line.points.length / MOST_POINTS);
  const pixels = line.points
    .filter((_, i) => i % stride === 0 || i === line.points.length - 1)
    .flatMap(([at, value]) => (value === null ? [] : [`${x(at)} ${y(value)}`]));
  const group = svg("g", { class: `${line.colour} ${line.style}` });
  if (!pixels.length) return group;

  group.append(svg("path", { d: `M${pixels.join("L")}`, class: "line" }));
  const ending = line.isBroken ? "m-4 -4l8 8m0 -8l-8 8" : "h0";
  if (line.style === "solid") {
    const kind = line.isBroken ? "line" : "dot";
    group.append(svg("path", { d: `M${pixels.at(-1)}${ending}`, class: kind }));
  }
  return group;
}

/**
 * @param {Plot} plot
 * @param {Frame} frame
 * @returns {SVGElement[]}
 */
function guidesOf(plot, { left, right, top, bottom, x, y }) {
  const marks = plot.marks.map((at) =>
    svg("path", { d: `M${x(at)} ${top}V${bottom}`, class: "mark" }),
  );
  const levels = plot.levels.flatMap((level) => {
    const place = level.isNamedBelow
      ? { x: left + 3, y: y(level.y) + 13, class: "level-label start" }
      : { x: right, y: y(level.y) - 7, class: "level-label end" };
    const line = svg("path", { d: `M${left} ${y(level.y)}H${right}`, class: "level" });
    return [line, svg("text", place, level.label)];
  });
  return [...marks, ...levels];
}

/**
 * Each line's value at the place nearest to a pointer
 * @param {Plot} plot
 * @param {Frame} frame
 * @param {number} pointer its pixel
 * @returns {HTMLElement[]}
 */
function readoutOf(plot, frame, pointer) {
  const lines = plot.lines.filter((line) => line.style !== "faint");
  const places = lines.flatMap((line) => line.points.map(([at]) => at));
  if (!places.length) return [];
  /** @type {(at: number) => number} */
  const distance = (at) => Math.abs(frame.x(at) - pointer);
  const nearest = places.reduce((a, b) => (distance(b) < distance(a) ? b : a));
  const rows = lines.flatMap(({ points, colour, label }) => {
    const value = points.find(([at]) => at === nearest)?.[1];
    if (value === undefined) return [];
    return [html("div", { class: `key ${colour}` }, label, html("b", {}, amountText(value)))];
  });
  const rule = html("div", { class: "rule" });
  rule.style.left = `${frame.x(nearest)}px`;
  const heading = html("div", {}, `${plot.x.label}: ${nearest}`);
  return [rule, html("div", { class: "readout" }, heading, ...rows)];
}

/**
 * @param {HTMLElement} holder its size is the chart's
 * @returns {(plot: Plot) => void} draws it
 */
export function chartIn(holder) {
  /** @type {Plot | null} */
  let shown = null;
  /** @type {number | null} */
  let pointer = null;

  const draw = () => {
    const { clientWidth: width, clientHeight: height } = holder;
    if (!shown || !width) return;
    const { left, top } = MARGIN;
    const right = width - MARGIN.right;
    const bottom = height - MARGIN.bottom;
    const scales = { x: scaleOf(shown.x, left, right), y: scaleOf(shown.y, bottom, top) };
    const frame = { left, right, top, bottom, ...scales };
    const picture = svg(
      "svg",
      { width, height, role: "img", "aria-label": `${shown.y.label}, by ${shown.x.label}` },
      ...axesOf(shown, frame),
      ...guidesOf(shown, frame),
      ...shown.lines.map((line) => strokeOf(line, frame)),
    );
    holder.replaceChildren(picture, ...(pointer === null ? [] : readoutOf(shown, frame, pointer)));
  };

  /** @param {number | null} pixel */
  const pointAt = (pixel) => {
    pointer = pixel;
    draw();
  };
  holder.addEventListener("pointermove", (event) => pointAt(event.offsetX));
  holder.addEventListener("pointerleave", () => pointAt(null));
  new ResizeObserver(draw).observe(holder);
  return (plot) => {
    shown = plot;
    draw();
  };
}
