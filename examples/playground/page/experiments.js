// The guided experiments. Each has a question, a setup, and a judge, who words what happened from
// the measurements of the run that the student saw, and says whether that makes the point.
import { FP16_LIMIT } from "./run.js";
import { choiceOf, usualSetup } from "./setup.js";
import { amountText, lossText } from "./words.js";

/** @typedef {import("./run.js").Run} Run */

/**
 * @typedef {object} Experiment
 * @property {string} name for the address
 * @property {string} title
 * @property {string} question
 * @property {string} watch where to look while it runs
 * @property {Partial<Setup>} setup what differs from the usual one
 * @property {(runs: Run[]) => {isShown: boolean, happened: string}} judge
 * @property {string} usually what happens with this setup, for a run that went otherwise
 * @property {string} why
 * @property {string[]} read functions of normtx.h
 * @property {string} next something to try
 * @property {number} [inspect] the model that is worth a look inside
 */

/** Two losses closer than this count as level.  */
const LEVEL = 0.1;

/**
 * @param {Run} run
 * @returns {boolean}
 */
function hasLearned(run) {
  return !run.failure && run.latest.verdict === "learning";
}

/**
 * @param {Run} run
 * @returns {string} a sentence on how it ended
 */
function fateOf(run) {
  const loss = lossText(run.latest.loss);
  const name = run.choice.placement === "none" ? "The model with no norm" : run.label;
  if (run.failure) return `${name} stopped with an error.`;
  const fates = {
    starting: `had hardly begun to learn, at a loss of ${loss}`,
    learning: `reached a loss of ${loss}`,
    overfitted: `overfitted, to a loss of ${loss}`,
    collapsed: `collapsed, at a loss of ${loss}`,
    diverged: `diverged at step ${run.latest.step}`,
  };
  return `${name} ${fates[run.latest.verdict]}.`;
}

/**
 * @param {Run} run
 * @returns {string} a sentence on its largest activation
 */
function growthOf(run) {
  const first = amountText(run.measurements[0].largest);
  if (run.peak === Infinity) return `Its largest activation began at ${first}, and overflowed.`;
  const past = run.peak > FP16_LIMIT ? ", which is past FP16's limit" : "";
  return `Its largest activation began at ${first} and peaked at ${amountText(run.peak)}${past}.`;
}

/**
 * @param {Run} run
 * @returns {{least: number, most: number}} of the stream's size, at any depth and step
 */
function sizesOf(run) {
  const sizes = run.measurements.flatMap((m) => m.size).map((size) => size ?? Infinity);
  return {
    least: sizes.reduce((a, b) => Math.min(a, b)),
    most: sizes.reduce((a, b) => Math.max(a, b)),
  };
}

/** @type {Experiment[]} */
export const EXPERIMENTS = [
  {
    name: "warmup",
    title: "Post-LN without warm-up",
    question:
      "The first Transformer raised its learning rate slowly from zero, which is called a " +
      "warm-up. What happens to a deep Post-LN model that starts at the full rate? And to Pre-LN?",
    watch: "Watch the loss, and the gradient that reaches the first layers.",
    setup: {
      models: [choiceOf("post", { warmup: 0 }), choiceOf("post"), choiceOf("pre", { warmup: 0 })],
      layers: 16,
      lr: 0.012,
      warmup: 150,
      steps: 150,
    },
    judge: ([cold, warmed, pre]) => ({
      isShown: cold.latest.verdict === "collapsed" && hasLearned(warmed) && hasLearned(pre),
      happened:
        `${fateOf(cold)} Its gradient is ${amountText(cold.latest.gradient[0])} in the first ` +
        `layer, and ${amountText(cold.latest.gradient.at(-1) ?? null)} in the last. ` +
        `${fateOf(warmed)} With no warm-up, ${fateOf(pre)}`,
    }),
    usually: "only the Post-LN model with no warm-up collapses",
    why:
      "Post-LN puts a norm on the stream itself. Large early steps make the branches loud, so " +
      "each norm shrinks what came from below, and the gradient that flows back. The input then " +
      "hardly reaches the top, and the model can only learn how frequent each character is. " +
      "Pre-LN leaves a clear path past every branch.",
    read: ["ntx__post", "ntx__pre"],
    next: "Set Layers to 4 and train again. Does Post-LN still need its warm-up?",
  },
  {
    name: "massive",
    title: "Pre-LN's massive activations",
    question:
      "Pre-LN normalizes what each branch reads, but not what it adds to the stream. At a high " +
      "learning rate, how large does the stream get? Does the kind of norm matter?",
    watch: "Watch the largest activation, on a scale that goes up in powers of ten.",
    setup: {
      models: [choiceOf("pre"), choiceOf("pre", { norm: "layer" })],
      lr: 0.05,
      warmup: 100,
      steps: 200,
    },
    judge: (runs) => ({
      isShown: runs.every(
        (run) => hasLearned(run) && run.peak > 30 * (run.measurements[0].largest ?? Infinity),
      ),
      happened: runs.map((run) => `${fateOf(run)} ${growthOf(run)}`).join(" "),
    }),
    usually: "both models learn while their largest activations grow over thirty times",
    why:
      "Everything that reads Pre-LN's stream begins with a norm, and a norm ignores scale. So " +
      "when the whole stream grows, the loss does not notice and does not push back. That " +
      "matters because large models run in 16-bit floats, and FP16 has no number above 65,504.",
    read: ["ntx__pre"],
    next: "Train on, and raise the learning rate as it runs. What rate takes it past FP16's limit?",
  },
  {
    name: "bound",
    title: "Peri-LN's bound",
    question:
      "Peri-LN adds a second norm, on what each branch returns. Is that enough to hold the " +
      "stream down, at a learning rate that is far too high?",
    watch: "Watch the largest activation. The dotted curve is the most that Peri-LN's could be.",
    setup: {
      models: [choiceOf("pre"), choiceOf("peri")],
      layers: 4,
      width: 64,
      lr: 0.25,
      steps: 200,
    },
    judge: ([pre, peri]) => {
      const { largest, bound } = peri.latest;
      const isWithin = peri.measurements.every((m) => (m.largest ?? Infinity) <= (m.bound ?? 0));
      const ending = `It ended at ${amountText(largest)}, against a bound of ${amountText(bound)}.`;
      return {
        isShown: pre.peak > FP16_LIMIT && peri.peak < pre.peak / 30 && isWithin && hasLearned(peri),
        happened: `${fateOf(pre)} ${growthOf(pre)} ${fateOf(peri)} ${growthOf(peri)} ${ending}`,
      };
    },
    usually: "Pre-LN passes FP16's limit, while Peri-LN stays far below it and learns",
    why:
      "No entry of a norm's result can exceed √width times its gain. Peri-LN's stream is a sum " +
      "of such results, so it has a bound, however large the matrices become. Only the learned " +
      "gains can raise that bound, and they move slowly.",
    read: ["ntx__peri"],
    next: "Add a model, and make it olmo2, which has only the second norm. Is that one enough?",
  },
  {
    name: "none",
    title: "No norm at all",
    question:
      "Does a Transformer need norms? Here the learning rate rises for 100 steps. ReZero has no " +
      "norm either, but it multiplies each branch by a learned number that starts at zero.",
    watch: "Watch the stream's size by depth, as the rate rises.",
    setup: {
      models: [choiceOf("none"), choiceOf("pre"), choiceOf("rezero")],
      lr: 0.05,
      warmup: 100,
      steps: 150,
    },
    judge: ([none, pre, rezero]) => ({
      isShown: none.latest.verdict === "diverged" && hasLearned(pre) && hasLearned(rezero),
      happened: `${fateOf(none)} ${fateOf(pre)} ${fateOf(rezero)}`,
    }),
    usually: "the model with no norm diverges, while Pre-LN and ReZero learn",
    why:
      "With no norm, a larger stream makes each branch return more, which makes the stream " +
      "larger still. That compounds from layer to layer, until a number overflows. A norm " +
      "breaks the chain, because the branch sees the same size whatever the stream's is. " +
      "ReZero's small factors keep the chain from starting.",
    read: ["ntx__pre", "ntx__rmsnorm"],
    next: "Reset, and lower the learning rate. What is the highest that works with no norm?",
  },
  {
    name: "rmsnorm",
    title: "RMSNorm against LayerNorm",
    question:
      "LayerNorm subtracts a vector's mean and then rescales it. RMSNorm only rescales. Is " +
      "anything lost by leaving the mean alone?",
    watch: "Watch the two losses. The models have the same first weights and the same batches.",
    setup: { models: [choiceOf("pre"), choiceOf("pre", { norm: "layer" })], lr: 0.005, steps: 200 },
    judge: ([rms, layer]) => {
      const areSound = hasLearned(rms) && hasLearned(layer);
      const gap = Math.abs((rms.latest.loss ?? NaN) - (layer.latest.loss ?? NaN));
      const ending = areSound ? ` They are ${gap.toFixed(3)} apart.` : "";
      return {
        isShown: areSound && gap < LEVEL,
        happened: `${fateOf(rms)} ${fateOf(layer)}${ending}`,
      };
    },
    usually: `both learn, and they end within ${LEVEL} of each other`,
    why:
      "What steadies training is that the result ignores the input's scale, and both norms do " +
      "that. The mean is only one direction among the stream's many, so removing it changes " +
      "little. RMSNorm saves that work, and most recent models use it.",
    read: ["ntx__rmsnorm", "ntx__layernorm"],
    next: "Try three more seeds. Does the seed or the norm move the loss more?",
  },
  {
    name: "sphere",
    title: "nGPT's sphere",
    question:
      "nGPT keeps every state at length 1, so a layer can only turn it. Can a model learn when " +
      "its stream is not allowed to grow at all?",
    watch: "Watch the stream's size by depth.",
    setup: { models: [choiceOf("pre"), choiceOf("ngpt", { warmup: 0 })], steps: 200 },
    judge: ([pre, ngpt]) => {
      const { least, most } = sizesOf(ngpt);
      const isFixed = most < 1.001 * least;
      const sizes = isFixed
        ? `was ${amountText(most)} at every depth throughout, which is a length of 1`
        : `ranged from ${amountText(least)} to ${amountText(most)}`;
      const [bottom, top] = [pre.latest.size[0], pre.latest.size.at(-1) ?? null].map(amountText);
      return {
        isShown: isFixed && hasLearned(ngpt),
        happened:
          `${fateOf(ngpt)} Its stream's size ${sizes}. ${fateOf(pre)} Its stream's size ended ` +
          `as ${bottom} at the bottom and ${top} at the top.`,
      };
    },
    usually: "nGPT learns, with a stream of one size throughout",
    why:
      "Each branch proposes a point on the sphere. The state moves a learned share of the way " +
      "there, and is put back on the sphere. The weights return to length 1 after every step " +
      "too, so they cannot grow either. Direction carries all of the meaning.",
    read: ["ntx__ngpt", "ntx__ngpt_constrain"],
    next: "Follow one character's state over the sphere, and then compare Pre-LN's.",
    inspect: 1,
  },
];

/**
 * @param {string} name
 * @returns {Experiment | undefined}
 */
export function experimentNamed(name) {
  return EXPERIMENTS.find((experiment) => experiment.name === name);
}

/**
 * @param {Experiment} experiment
 * @returns {Setup}
 */
export function setupOf(experiment) {
  return { ...usualSetup(), ...structuredClone(experiment.setup), experiment: experiment.name };
}
