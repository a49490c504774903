// The bar of controls: train, pause, step and reset, the learning rate, and the shared settings.
import { byId, inputById, setText } from "./dom.js";
import { LIMITS, NUMBER_KEYS, readNumber } from "./setup.js";

/** @typedef {import("./app.js").App} App */

/** Where the slider stops */
const RATES = [
  0.0001, 0.0002, 0.0003, 0.0005, 0.0007, 0.001, 0.0015, 0.002, 0.003, 0.005, 0.007, 0.01, 0.012,
  0.015, 0.02, 0.03, 0.05, 0.07, 0.1, 0.15, 0.2, 0.25, 0.3, 0.5, 0.7, 1,
];

const FIELD_KEYS = NUMBER_KEYS.filter((key) => key !== "lr");

/** @param {App} app */
function connectButtons(app) {
  /** @type {(id: string, action: () => unknown) => void} */
  const onClick = (id, action) =>
    byId(id).addEventListener("click", () => app.attempt("That did not work", action));

  onClick("play", () => {
    if (app.session.isPlaying) {
      void app.session.pause();
      return;
    }
    if (app.view !== "train") app.show("train");
    app.extendIfFinished();
    app.session.play();
  });
  onClick("step", () => {
    app.extendIfFinished();
    return app.session.stepOnce();
  });
  onClick("reset", () => {
    void app.session.pause();
    return app.restart({});
  });
}

/**
 * @param {App} app
 * @returns {() => void} draws it
 */
function rateSlider(app) {
  const slider = inputById("lr");
  slider.max = String(RATES.length - 1);
  let isHeld = false;

  /** @param {number} rate */
  const showRate = (rate) => {
    setText(byId("lr-value"), String(rate));
    slider.setAttribute("aria-valuetext", String(rate));
  };
  slider.addEventListener("input", () => {
    isHeld = true;
    showRate(RATES[slider.valueAsNumber]);
  });
  for (const type of ["change", "pointerup", "blur"]) {
    slider.addEventListener(type, () => {
      if (!isHeld) return;
      isHeld = false;
      const rate = RATES[slider.valueAsNumber];
      void app.attempt("The rate cannot be moved", () => {
        app.session.moveRate(rate);
        app.recordInAddress();
      });
    });
  }

  return () => {
    if (isHeld || app.isChanging) return;
    const { rate } = app.session;
    slider.value = String(RATES.findIndex((stop) => stop >= rate));
    showRate(rate);
  };
}

/**
 * @param {App} app
 * @param {NumberKey} key
 * @returns {() => void} draws it
 */
function numberField(app, key) {
  const field = inputById(key);
  let isEdited = false;
  field.addEventListener("input", () => (isEdited = true));
  field.addEventListener("blur", () => (isEdited = false));
  field.addEventListener("change", () => {
    const typed = field.value;
    isEdited = false;
    const change = async () => {
      const value = readNumber(key, typed);
      if (value === app.session.setup[key]) return;
      if (key === "steps" && app.session.extendTo(value)) app.recordInAddress();
      else await app.restart({ [key]: value });
    };
    void app.attempt("That setting does not fit", change, key);
  });

  return () => {
    const value = String(app.session.setup[key]);
    if (!isEdited && !app.isChanging && field.value !== value) field.value = value;
  };
}

/** @param {App} app */
function drawProgress(app) {
  const { isPlaying, isFinished, hasSurvivors, step, setup } = app.session;
  const isOver = isFinished && (!hasSurvivors || step >= LIMITS.steps.most);
  const resting = isFinished && !isOver ? "Train on" : "Train";
  setText(byId("play-label"), isPlaying ? "Pause" : resting);
  byId("play").classList.toggle("playing", isPlaying);
  for (const id of ["play", "step"]) byId(id).setAttribute("aria-disabled", String(isOver));

  const isScoring = step >= setup.steps && !isFinished;
  setText(byId("counter-label"), isScoring ? "Scoring" : "Step");
  setText(byId("counter"), step.toLocaleString("en-US"));
  byId("progress").style.setProperty("--done", String(step / setup.steps));
  document.body.classList.toggle("changing", app.isChanging);
  const state = isFinished ? "finished" : "paused";
  document.body.dataset.state = app.isChanging || !app.session.isIdle ? "working" : state;
}

/**
 * @param {App} app
 * @returns {() => void} draws it
 */
export function controlBar(app) {
  connectButtons(app);
  const parts = [rateSlider(app), ...FIELD_KEYS.map((key) => numberField(app, key))];
  return () => {
    drawProgress(app);
    for (const draw of parts) draw();
  };
}
