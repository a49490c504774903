// A state's path on the unit sphere, from the coordinates that the bridge gives.
import { svg } from "./dom.js";

const RADIUS = 130;

/** Circles of latitude and longitude, 30° apart, as shares of the radius: sin 30° and sin 60° */
const SINES = [0.5, 0.866];

/** @returns {SVGElement[]} */
function graticule() {
  const meridians = SINES.map((sine) => svg("ellipse", { rx: sine * RADIUS, ry: RADIUS }));
  const parallels = SINES.flatMap((sine, index) => {
    const half = SINES[1 - index] * RADIUS;
    return [-1, 1].map((side) => svg("path", { d: `M${-half} ${side * sine * RADIUS}H${half}` }));
  });
  const cross = svg("path", { d: `M${-RADIUS} 0H${RADIUS}M0 ${-RADIUS}V${RADIUS}` });
  return [
    svg("circle", { r: RADIUS, class: "ball" }),
    svg("g", { class: "grid" }, ...meridians, ...parallels, cross),
  ];
}

/**
 * @param {Path} path
 * @param {number} index of a state
 * @returns {string}
 */
function stateName(path, index) {
  if (index === 0) return "The embedding";
  const sublayer = `layer ${Math.ceil(index / 2)}'s ${index % 2 ? "attention" : "MLP"}`;
  return `After ${sublayer}, which turned it ${path.turns[index - 1].toFixed(1)}°`;
}

/**
 * @param {Path} path
 * @returns {SVGElement}
 */
export function globeOf(path) {
  const points = path.across.map((across, i) => ({ x: RADIUS * across, y: -RADIUS * path.up[i] }));
  const last = points.length - 1;
  const hops = points.slice(1).map(({ x, y }, i) => {
    const isBehind = path.towards[i] + path.towards[i + 1] < 0;
    const d = `M${points[i].x} ${points[i].y}L${x} ${y}`;
    return svg("path", { d, class: isBehind ? "line behind" : "line" });
  });
  const dots = points.map(({ x, y }, i) => {
    const look = { r: i === 0 || i === last ? 5 : 3, class: i % 2 ? "stop hollow" : "stop" };
    return svg("circle", { cx: x, cy: y, ...look }, svg("title", {}, stateName(path, i)));
  });

  /** @type {(index: number, neighbour: number, text: string) => SVGElement} */
  const label = (index, neighbour, text) => {
    const { x, y } = points[index];
    const isAbove = y < points[Math.max(0, Math.min(last, neighbour))].y; // away from the path
    const place = { x: Math.max(-105, Math.min(105, x)), y: y + (isAbove ? -10 : 19) };
    return svg("text", { ...place, class: "place" }, text);
  };
  const size = RADIUS + 12;
  return svg(
    "svg",
    { viewBox: `${-size} ${-size} ${2 * size} ${2 * size}`, role: "img", "aria-label": "The path" },
    ...graticule(),
    ...hops,
    ...dots,
    label(0, 2, "embedding"),
    label(last, last - 2, "last layer"),
  );
}
