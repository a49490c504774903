// The shapes of the page's data. Those under "From the bridge" are the JSON that ../bridge writes,
// in which a number that is not finite is null.

// ---- What the user chooses ----

interface Choice {
  placement: string;
  norm: string;
  /** The model's own warm-up, or null for that of the setup */
  warmup: number | null;
}

/** A change of the learning rate, after so many steps */
interface Move {
  step: number;
  lr: number;
}

type NumberKey = "lr" | "layers" | "width" | "warmup" | "init_std" | "seed" | "steps";

/** All that decides a run but its text. `lr` is the rate at the start. */
interface Setup extends Record<NumberKey, number> {
  models: Choice[];
  moves: Move[];
  /** The name of a guided experiment, or "" */
  experiment: string;
}

interface Source {
  /** What a command calls the file */
  name: string;
  bytes: Uint8Array<ArrayBuffer>;
  kind: "tales" | "text" | "lines";
}

// ---- From the bridge ----

interface Entry {
  name: string;
  equation: string;
  paper: string;
}

/** The ops of one sublayer: tail(join(skip(x), branch(x))). For another shape, `join` is "". */
interface Wiring {
  skip: string[];
  branch: string[];
  join: string;
  tail: string[];
  /** Some sublayer differs from this one, which is the last layer's attention */
  varies: boolean;
}

interface Placement extends Entry {
  hasNorms: boolean;
  warmsUp: boolean;
  wiring?: Wiring;
}

interface Catalog {
  placements: Placement[];
  norms: Entry[];
}

interface About {
  placement: string;
  norm: string;
  layers: number;
  width: number;
  vocabulary: number;
  parameters: number;
}

interface Started extends About {
  characters: number;
  lines: number;
  /** The validation loss of a bigram model */
  bigram: number;
  /** The loss of a model that knows only how frequent each character is */
  frequencies: number;
}

type Verdict = "starting" | "learning" | "overfitted" | "collapsed" | "diverged";

interface Measurement {
  step: number;
  loss: number | null;
  verdict: Verdict;
  /** Of the stream: after the embedding, and after each layer */
  size: (number | null)[];
  /** Of each layer's parameters */
  gradient: (number | null)[];
  largest: number | null;
  /** What `largest` cannot exceed, for Peri-LN */
  bound: number | null;
}

/** A token's state, after the embedding and after each sublayer */
interface Path {
  lengths: (number | null)[];
  /** In degrees, from each state to the next */
  turns: number[];
  wholeTurn: number;
  towards: number[];
  across: number[];
  up: number[];
  /** The share of the states' squared length that those three axes hold */
  shown: number;
}

interface Look {
  characters: string[];
  unknown: string[];
  isCut: boolean;
  onSphere: boolean;
  next: { character: string; probability: number }[];
  /** [layer][head][query * characters + key], in thousandths */
  attention: number[][][];
  path?: Path;
}

// ---- Between the page and a worker ----

type Argument = number | string | Uint8Array;

interface Call {
  /** The function is bridge_NAME */
  name: string;
  args: Argument[];
  /** Its standard input */
  input?: Uint8Array;
  answer: "json" | "text" | "bytes";
}

interface Reply {
  value?: unknown;
  failed: boolean;
  /** What it wrote to standard error */
  said: string;
}

// ---- Charts ----

interface Line {
  label: string;
  /** A class of frame.css, which gives the colour */
  colour: string;
  points: [number, number | null][];
  style: "solid" | "faint" | "dotted";
  /** It ends in a cross */
  isBroken?: boolean;
}

interface Axis {
  label: string;
  least: number;
  most: number;
  isLog?: boolean;
  isWhole?: boolean;
}

interface Plot {
  x: Axis;
  y: Axis;
  lines: Line[];
  /** Horizontal lines to compare with */
  levels: { label: string; y: number; isNamedBelow?: boolean }[];
  /** Places on the x axis to mark */
  marks: number[];
}
