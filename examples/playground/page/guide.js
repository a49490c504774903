// The panel of guided experiments: their list, the question, and at the end what happened.
import { button, byId, html } from "./dom.js";
import { experimentNamed, EXPERIMENTS, setupOf } from "./experiments.js";
import { LIMITS, NUMBER_KEYS } from "./setup.js";

/** @typedef {import("./app.js").App} App */
/** @typedef {import("./experiments.js").Experiment} Experiment */

/**
 * @param {Experiment} experiment
 * @param {App["session"]} session
 * @returns {string} a sentence on how this run differs from the experiment's own, or ""
 */
function departuresOf(experiment, { setup, step }) {
  const planned = setupOf(experiment);
  const changed = NUMBER_KEYS.filter(
    (key) =>
      setup[key] !== planned[key] || (key === "lr" && setup.moves.some((move) => move.step < step)),
  );
  const list = new Intl.ListFormat("en-GB").format(changed.map((key) => LIMITS[key].label));
  return list ? `In this run, ${list} ${changed.length > 1 ? "were" : "was"} changed.` : "";
}

/**
 * @param {App} app
 * @param {Experiment} experiment
 * @returns {HTMLElement[]}
 */
function conclusionOf(app, experiment) {
  const { isShown, happened } = experiment.judge(app.session.runs);
  /** @type {HTMLElement[]} */
  const parts = [
    html("h4", {}, "What happened"),
    html("p", { id: "happened", "data-shown": String(isShown) }, happened),
  ];
  if (!isShown) {
    const departures = departuresOf(experiment, app.session);
    const usually = `That is not the usual result, in which ${experiment.usually}.`;
    parts.push(html("p", { class: "unusual" }, `${usually} ${departures}`));
  }

  const { inspect } = experiment;
  if (inspect !== undefined) {
    const look = () => {
      app.inspected = inspect;
      app.show("inside");
    };
    parts.push(button("See the path on the sphere", look, { class: "primary" }));
  }

  const names = experiment.read.flatMap((name) => [" and ", html("code", {}, name)]).slice(1);
  parts.push(
    html("h4", {}, isShown ? "Why" : "Why it usually does"),
    html("p", {}, experiment.why, " Read ", ...names, " in normtx.h."),
    html("h4", {}, "Try next"),
    html("p", {}, experiment.next),
  );
  return parts;
}

/**
 * @param {App} app
 * @param {Experiment} experiment
 * @returns {Promise<void>}
 */
function beginExperiment(app, experiment) {
  const begin = async () => {
    await app.replaceSession(setupOf(experiment), app.tales);
    app.show("train");
    app.session.play();
  };
  return app.attempt("The experiment cannot start", begin, "experiment");
}

/**
 * @param {App} app
 * @returns {() => void} draws it
 */
export function guidePanel(app) {
  const buttons = EXPERIMENTS.map((experiment, index) => {
    const label = `Experiment ${index + 1}: ${experiment.title}`;
    const element = button("", () => beginExperiment(app, experiment), {
      "aria-label": label,
      title: experiment.title,
    });
    element.append(html("b", {}, String(index + 1)), html("span", {}, experiment.title));
    return element;
  });
  byId("experiments").append(...buttons.map((element) => html("li", {}, element)));
  byId("leave").addEventListener("click", () => {
    app.session.setup.experiment = "";
    app.recordInAddress();
    app.drawNow();
    buttons[0].focus();
  });

  let drawn = "";
  return () => {
    const { setup, isFinished, step } = app.session;
    const experiment = experimentNamed(setup.experiment);
    const state = isFinished ? `${app.link} ${step}` : `running ${setup.experiment}`;
    if (state === drawn) return;
    drawn = state;

    byId("guide").classList.toggle("active", experiment !== undefined);
    buttons.forEach((element, index) =>
      element.setAttribute("aria-current", String(EXPERIMENTS[index] === experiment)),
    );
    if (!experiment) {
      byId("lesson").replaceChildren();
      return;
    }
    const title = html("h3", {}, experiment.title);
    const question = html("p", { class: "question" }, experiment.question);
    const watch = html("p", { class: "watch" }, experiment.watch);
    const rest = isFinished ? conclusionOf(app, experiment) : [question, watch];
    const asked = html("details", {}, html("summary", {}, "The question"), experiment.question);
    byId("lesson").replaceChildren(title, ...(isFinished ? [asked, ...rest] : rest));
  };
}
