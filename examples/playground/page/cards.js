// A card for each model: what it is, its diagram and equation, how it fares, and what it writes.
import { diagramOf, equationOf } from "./diagram.js";
import { button, byId, html, setText } from "./dom.js";
import { FP16_LIMIT } from "./run.js";
import { choiceOf, MOST_MODELS } from "./setup.js";
import { countText, lossText, titleOf } from "./words.js";

/** @typedef {import("./app.js").App} App */
/** @typedef {import("./run.js").Run} Run */

const OWN_WARMUPS = [0, 10, 30, 100, 300];

/** @type {Wiring} */
const UNKNOWN_WIRING = { skip: [], branch: ["F"], join: "", tail: [], varies: false };

/**
 * @param {App} app
 * @param {(models: Choice[]) => Choice[]} edit
 * @param {string} [key]
 * @returns {Promise<void>}
 */
function changeModels(app, edit, key) {
  const change = () => app.restart({ models: edit(app.session.setup.models), experiment: "" });
  return app.attempt("That model does not fit", change, key);
}

/**
 * @param {string} id
 * @param {string} label
 * @param {[string, string][]} options each with its value and its text
 * @param {(value: string) => unknown} onChoice
 * @returns {HTMLSelectElement}
 */
function menu(id, label, options, onChoice) {
  const items = options.map(([value, text]) => html("option", { value }, text));
  const select = html("select", { id, "aria-label": label }, ...items);
  select.addEventListener("change", () => {
    select.dataset.shown = select.value;
    onChoice(select.value);
  });
  return select;
}

/**
 * @param {App} app
 * @param {number} index
 * @returns {Record<"placement" | "norm" | "warmup", HTMLSelectElement>}
 */
function menusFor(app, index) {
  const { placements, norms } = app.catalog;
  const own = app.session.runs[index].choice.warmup;
  /**
   * @param {string} key
   * @param {[string, string][]} options
   * @param {(value: string) => Partial<Choice>} read
   */
  const make = (key, options, read) =>
    menu(`${key}-${index}`, `Model ${index + 1}'s ${key}`, options, (value) => {
      /** @type {(models: Choice[]) => Choice[]} */
      const edit = (models) => models.map((m, i) => (i === index ? { ...m, ...read(value) } : m));
      return changeModels(app, edit, `${key}-${index}`);
    });
  /** @type {(entry: Entry) => [string, string]} */
  const named = ({ name }) => [name, titleOf(name)];
  /** @type {[string, string][]} */
  const warmups = [...new Set([...OWN_WARMUPS, own ?? 0])]
    .sort((a, b) => a - b)
    .map((steps) => [String(steps), steps ? `Warm-up ${steps}` : "No warm-up"]);

  return {
    placement: make("placement", placements.map(named), (placement) => {
      const { warmsUp, hasNorms } = placementNamed(app, placement);
      return { placement, warmup: warmsUp ? null : 0, ...(hasNorms ? {} : { norm: "rms" }) };
    }),
    norm: make("norm", norms.map(named), (norm) => ({ norm })),
    warmup: make("warmup", [["", "Shared warm-up"], ...warmups], (value) => ({
      warmup: value ? Number(value) : null,
    })),
  };
}

/**
 * It sets only a menu that shows something else, since that would disturb one that is open.
 * @param {ReturnType<typeof menusFor>} menus
 * @param {Choice} choice
 */
function showChoice(menus, choice) {
  for (const key of /** @type {const} */ (["placement", "norm", "warmup"])) {
    const value = String(choice[key] ?? "");
    if (menus[key].dataset.shown !== value) menus[key].value = value;
    menus[key].dataset.shown = value;
  }
}

/**
 * @param {App} app
 * @param {string} name
 * @returns {Placement}
 */
function placementNamed(app, name) {
  return /** @type {Placement} */ (app.catalog.placements.find((entry) => entry.name === name));
}

/**
 * @param {Run} run
 * @param {number} bigram
 * @returns {{text: string, tone: "plain" | "good" | "bad"}}
 */
function statusOf(run, bigram) {
  const { verdict, step, loss, largest } = run.latest;
  if (run.failure) return { text: `Stopped: ${run.failure}`, tone: "bad" };
  if (verdict === "diverged") return { text: `Diverged at step ${step}`, tone: "bad" };

  const isPast = (largest ?? Infinity) > FP16_LIMIT;
  const alarm = { collapsed: "Collapsed", overfitted: "Overfitting", starting: "", learning: "" };
  if (alarm[verdict]) return { text: alarm[verdict] + (isPast ? ", past FP16" : ""), tone: "bad" };
  if (isPast) return { text: "Past FP16's limit", tone: "bad" };
  if ((loss ?? Infinity) < bigram) return { text: "Beats the bigram", tone: "good" };
  if (verdict === "learning") return { text: "Learning", tone: "plain" };
  return { text: step ? "Starting" : "Untrained", tone: "plain" };
}

/**
 * @param {Placement} placement
 * @returns {HTMLElement}
 */
function figureOf({ equation, paper, wiring = UNKNOWN_WIRING }) {
  const text = equation || equationOf(wiring);
  const isFormula = /^\S*[x(]/.test(text) && !text.startsWith("softmax");
  const caption = (isFormula ? `x ← ${text}` : text) + (wiring.varies ? " (sublayers vary)" : "");
  const diagram = diagramOf(wiring, `Diagram of ${text}`);
  return html("figure", { title: paper }, diagram, html("figcaption", {}, caption));
}

/**
 * @param {App} app
 * @param {number} index
 * @returns {{element: HTMLElement, draw: () => void}}
 */
function cardFor(app, index) {
  const { runs, abouts } = app.session;
  const run = runs[index];
  const placement = placementNamed(app, run.choice.placement);
  const menus = menusFor(app, index);
  const remove = button(
    "×",
    () => changeModels(app, (all) => all.filter((m) => m !== run.choice)),
    {
      class: "quiet",
      id: `remove-${index}`,
      "aria-label": `Remove ${run.label}`,
      title: "Remove this model",
    },
  );
  const loss = html("b", { class: "loss" });
  const status = html("span", { class: "status", role: "status" });
  const sample = html("p", { class: "sample" });
  const size = countText(abouts[index].parameters, "parameter");
  const element = html(
    "article",
    { class: `card model ${run.colour}`, "aria-label": run.label },
    html("header", { title: size }, menus.placement, ...(runs.length > 1 ? [remove] : [])),
    html("div", { class: "options" }, ...(placement.hasNorms ? [menus.norm] : []), menus.warmup),
    figureOf(placement),
    html("div", { class: "result" }, html("span", {}, "Loss ", loss), status),
    sample,
  );

  const draw = () => {
    const { text, tone } = statusOf(run, abouts[index].bigram);
    setText(loss, run.latest.loss === null || run.hasEnded ? "–" : lossText(run.latest.loss));
    setText(status, text);
    status.dataset.tone = tone;
    const isDiverged = run.latest.verdict === "diverged";
    const note = isDiverged ? "Its numbers overflowed." : "What it writes will appear here.";
    const lines = app.session.source.kind === "lines" ? " · " : " ";
    setText(sample, run.sample && !isDiverged ? run.sample.replace(/\n+/g, lines) : note);
    sample.classList.toggle("empty", !run.sample || isDiverged);
    if (!app.isChanging) showChoice(menus, run.choice); // in case a change was refused
  };
  showChoice(menus, run.choice);
  return { element, draw };
}

/**
 * @param {App} app
 * @returns {HTMLElement}
 */
function addButton(app) {
  /** @type {(models: Choice[]) => Choice[]} */
  const add = (models) => {
    const absent = ["peri", "pre", "post"].find((name) =>
      models.every((m) => m.placement !== name),
    );
    return [...models, choiceOf(absent ?? "deepnorm")].slice(0, MOST_MODELS);
  };
  return button("+ Add a model", () => changeModels(app, add), { id: "add", class: "add" });
}

/**
 * @param {App} app
 * @returns {() => void} draws them
 */
export function modelCards(app) {
  const row = byId("cards");
  /** @type {unknown} */
  let drawnSession = null;
  /** @type {ReturnType<typeof cardFor>[]} */
  let cards = [];
  return () => {
    if (drawnSession !== app.session) {
      drawnSession = app.session;
      const focused = row.contains(document.activeElement) ? document.activeElement?.id : "";
      cards = app.session.runs.map((_, index) => cardFor(app, index));
      const more = cards.length < MOST_MODELS ? [addButton(app)] : [];
      row.replaceChildren(...cards.map((card) => card.element), ...more);
      row.dataset.count = String(cards.length);
      if (focused)
        (document.getElementById(focused) ?? byId(`placement-${cards.length - 1}`)).focus();
    }
    for (const card of cards) card.draw();
  };
}
