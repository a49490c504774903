// The four charts of the main view.
import { chartIn } from "./chart.js";
import { byId, html, setText } from "./dom.js";
import { FP16_LIMIT } from "./run.js";
import { lossText } from "./words.js";

/** @typedef {import("./session.js").Session} Session */
/** @typedef {import("./run.js").Run} Run */

/**
 * @param {Run} run
 * @param {Line["points"]} points
 * @param {Partial<Line>} [more]
 * @returns {Line}
 */
function lineOf(run, points, more = {}) {
  return { label: run.label, colour: run.colour, points, style: "solid", ...more };
}

/**
 * @param {Run} run
 * @param {"loss" | "largest" | "bound"} quantity
 * @returns {Line["points"]}
 */
function overTime(run, quantity) {
  return run.measurements.map((measurement) => [measurement.step, measurement[quantity]]);
}

/**
 * Whole powers of ten that hold all of the lines, and the given values too
 * @param {string} label
 * @param {Line[]} lines
 * @param {number[]} also
 * @returns {Axis}
 */
function logAxis(label, lines, also) {
  const values = lines.flatMap((line) =>
    line.points.flatMap(([, value]) => (value ? [value] : [])),
  );
  const exponents = [...values, ...also].map(Math.log10);
  const least = Math.max(-20, Math.floor(Math.min(...exponents)));
  const most = Math.max(least + 1, Math.ceil(Math.max(...exponents)));
  return { label, least: 10 ** least, most: 10 ** most, isLog: true };
}

/**
 * @param {Session} session
 * @returns {Pick<Plot, "x" | "marks">}
 */
function byStep({ setup }) {
  return {
    x: { label: "Training step", least: 0, most: setup.steps, isWhole: true },
    marks: setup.moves.map((move) => move.step),
  };
}

/**
 * @param {Session} session
 * @returns {Plot}
 */
function lossPlot(session) {
  const { runs, abouts } = session;
  const { bigram, frequencies } = abouts[0];
  const training = runs.map((run) =>
    lineOf(
      run,
      run.losses.map((loss, index) => [index + 1, loss]),
      { style: "faint" },
    ),
  );
  const validation = runs.map((run) =>
    lineOf(run, overTime(run, "loss"), { isBroken: run.hasEnded }),
  );
  const lowest = runs.flatMap((run) => run.losses).reduce((a, b) => Math.min(a, b), bigram - 0.5);
  const highest = Math.max(bigram, Math.log(abouts[0].vocabulary)) + 0.4; // a little over chance
  return {
    ...byStep(session),
    y: { label: "Loss, in nats", least: Math.max(0, Math.floor(2 * lowest) / 2), most: highest },
    lines: [...training, ...validation],
    levels: [
      { label: `character frequencies, ${lossText(frequencies)}`, y: frequencies },
      { label: `bigram, ${lossText(bigram)}`, y: bigram, isNamedBelow: true },
    ],
  };
}

/**
 * @param {Session} session
 * @param {"size" | "gradient"} quantity
 * @param {string} label
 * @returns {Plot}
 */
function depthPlot({ runs, setup }, quantity, label) {
  const first = quantity === "size" ? 0 : 1;
  const lines = runs.map((run) => {
    /** @type {Line["points"]} */
    const points = run.latest[quantity].map((value, index) => [first + index, value]);
    return lineOf(run, points, { isBroken: run.hasEnded });
  });
  const layer = first ? "Layer" : "Layer (0: embedding)";
  return {
    x: { label: layer, least: setup.layers > 1 ? first : 0, most: setup.layers, isWhole: true },
    y: logAxis(label, lines, quantity === "size" ? [0.1, 10] : [0.01, 1]),
    lines,
    levels: [],
    marks: [],
  };
}

/**
 * @param {Session} session
 * @returns {Plot}
 */
function largestPlot(session) {
  const lines = session.runs.flatMap((run) => {
    const largest = lineOf(run, overTime(run, "largest"), { isBroken: run.hasEnded });
    if (run.latest.bound === null) return [largest];
    const label = `${run.label}'s bound`;
    return [largest, lineOf(run, overTime(run, "bound"), { style: "dotted", label })];
  });
  return {
    ...byStep(session),
    y: logAxis("Magnitude", lines, [1, 4 * FP16_LIMIT]),
    lines,
    levels: [{ label: "FP16's limit", y: FP16_LIMIT }],
  };
}

/**
 * @param {import("./app.js").App} app
 * @returns {() => void} draws them
 */
export function dashboard(app) {
  const [loss, size, gradient, largest] = ["loss", "size", "gradient", "largest"].map((name) =>
    chartIn(byId(`chart-${name}`)),
  );
  return () => {
    const { session } = app;
    if (app.view !== "train") return;
    for (const legend of document.querySelectorAll(".legend")) {
      const keys = session.runs.map((run) =>
        html("span", { class: `key ${run.colour}` }, run.label),
      );
      legend.replaceChildren(...keys);
    }
    loss(lossPlot(session));
    size(depthPlot(session, "size", "Root mean square"));
    gradient(depthPlot(session, "gradient", "Length of the gradient"));
    largest(largestPlot(session));
    const hasBound = session.runs.some((run) => run.latest.bound !== null);
    setText(
      byId("largest-note"),
      hasBound ? "Dotted is Peri-LN's bound" : "Anywhere in the stream",
    );
  };
}
