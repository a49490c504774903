// The view "Look inside": one model's prediction, attention and path for a prompt.
import { attentionMaps } from "./attention.js";
import { button, byId, html, inputById, setText, showProblem } from "./dom.js";
import { globeOf } from "./globe.js";
import { amountText, causeOf, countText, shortened, titleOf, visible } from "./words.js";

/** @typedef {import("./app.js").App} App */

/**
 * A model that can be looked into
 * @typedef {object} Subject
 * @property {number} place as App's `inspected`
 * @property {string} label
 * @property {string} colour
 * @property {import("./engine.js").Engine} engine
 * @property {string} summary
 * @property {boolean} hasEnded
 */

const TALES_PROMPT = "Once there was a tailor na";

/**
 * @param {About} about
 * @returns {string}
 */
function sizeOf({ layers, width, parameters }) {
  return `${countText(layers, "layer")} of width ${width}, ${countText(parameters, "parameter")}`;
}

/**
 * @param {App} app
 * @returns {Subject[]}
 */
function subjectsOf({ session, guest }) {
  const subjects = session.runs.map(({ label, colour, engine, hasEnded, losses }, place) => {
    const age = losses.length ? `After ${countText(losses.length, "step")}` : "Untrained";
    const summary = `${age}: ${sizeOf(session.abouts[place])}.`;
    return { place, label, colour, engine, hasEnded, summary };
  });
  if (!guest) return subjects;

  const { about, engine } = guest;
  const summary = `${titleOf(about.placement)}, ${sizeOf(about)}. ${guest.score}`;
  const label = shortened(guest.name, 28);
  return [...subjects, { place: -1, label, colour: "colour4", engine, hasEnded: false, summary }];
}

/** @param {Look} look */
function drawPrediction({ next }) {
  const rows = next.map(({ character, probability }) => {
    const bar = html("i");
    bar.style.width = `${100 * probability}%`;
    const percent = html("span", {}, `${(100 * probability).toFixed(1)}%`);
    const append = () => {
      inputById("prompt").value += character;
      inputById("prompt").dispatchEvent(new Event("input"));
    };
    const row = button("", append, { title: "Add it to the prompt" });
    row.append(html("code", {}, visible(character)), html("div", {}, bar), percent);
    return row;
  });
  const hadFocus = byId("next").contains(document.activeElement);
  byId("next").replaceChildren(...rows);
  if (hadFocus) rows[0]?.focus();
}

/** @param {Look} look */
function drawPath({ path, onSphere }) {
  if (!path || path.lengths.includes(null)) {
    byId("globe").replaceChildren();
    setText(byId("path-note"), "This model has no path to draw.");
    return;
  }
  byId("globe").replaceChildren(globeOf(path));
  const [first, last] = [path.lengths[0], path.lengths.at(-1) ?? null].map(amountText);
  const length = onSphere
    ? "The state stays on the sphere."
    : `Only the state's direction is drawn: its length goes from ${first} to ${last}.`;
  setText(
    byId("path-note"),
    `${length} It ends ${path.wholeTurn.toFixed(0)}° from where it began, and its largest turn ` +
      `is ${Math.max(0, ...path.turns).toFixed(0)}°. The three dimensions that are drawn hold ` +
      `${(100 * path.shown).toFixed(0)}% of the path.`,
  );
}

/**
 * @param {Look} look
 * @returns {string}
 */
function noteOn({ unknown, isCut, characters }) {
  const notes = [];
  if (unknown.length) {
    const listed = shortened(unknown.map(visible).join(" "), 40);
    notes.push(`Left out, since the model's text did not have them: ${listed}`);
  }
  if (isCut) notes.push(`Only the last ${characters.length} characters are read.`);
  return notes.join(" ");
}

/**
 * @param {App} app
 * @param {Subject[]} subjects
 */
function drawChoices(app, subjects) {
  const hadFocus = byId("subjects").contains(document.activeElement);
  const buttons = subjects.map(({ place, label, colour }) => {
    const choose = () => {
      app.inspected = place;
      app.drawNow();
    };
    const pressed = String(place === app.inspected);
    return button(label, choose, { class: `key ${colour}`, "aria-pressed": pressed });
  });
  byId("subjects").replaceChildren(...buttons);
  if (hadFocus) buttons[subjects.findIndex(({ place }) => place === app.inspected)].focus();
}

/**
 * @param {App} app
 * @returns {() => void} draws it
 */
export function insideView(app) {
  const prompt = inputById("prompt");
  const drawAttention = attentionMaps();
  /** What the drawing depends on, as it was last asked for @type {unknown[]} */
  let asked = [];
  let isAsking = false;
  /** @type {Source["kind"] | null} */
  let promptKind = null;

  /** @param {Subject} subject */
  const ask = async (subject) => {
    isAsking = true;
    byId("findings").setAttribute("aria-busy", "true");
    try {
      const look = await subject.engine.look(prompt.value);
      byId("findings").className = subject.colour;
      setText(byId("prompt-note"), noteOn(look));
      drawPrediction(look);
      drawAttention(look);
      drawPath(look);
    } catch (error) {
      const isCurrent = subjectsOf(app).some(({ engine }) => engine === subject.engine);
      if (isCurrent) showProblem(`${subject.label} cannot read the prompt: ${causeOf(error)}.`);
    }
    isAsking = false;
    byId("findings").setAttribute("aria-busy", "false");
    draw();
  };

  const draw = () => {
    if (app.view !== "inside" || isAsking) return;
    const { kind } = app.session.source;
    if (kind !== promptKind) prompt.value = kind === "tales" ? TALES_PROMPT : "";
    promptKind = kind;

    const subjects = subjectsOf(app);
    const subject = subjects.find(({ place }) => place === app.inspected) ?? subjects[0];
    setText(byId("guest-sample"), subject.place < 0 ? (app.guest?.sample ?? "") : "");
    const wanted = [app.session, subject.engine, subject.summary, subject.hasEnded, prompt.value];
    if (wanted.every((part, index) => part === asked[index])) return;
    asked = wanted;

    drawChoices(app, subjects);
    const ended = "This model has diverged or stopped, so there is nothing to look at.";
    setText(byId("subject-note"), subject.hasEnded ? ended : subject.summary);
    byId("findings").hidden = subject.hasEnded;
    if (!subject.hasEnded) void ask(subject);
  };

  prompt.addEventListener("input", draw);
  matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => {
    asked = []; // a canvas does not follow the style sheet
    draw();
  });
  return draw;
}
