// Starts the page, and joins its parts.
import { App } from "./app.js";
import { modelCards } from "./cards.js";
import { controlBar } from "./controls.js";
import { dashboard } from "./dashboard.js";
import { byId, showProblem } from "./dom.js";
import { guidePanel } from "./guide.js";
import { insideView } from "./inside.js";
import { takeawayView } from "./takeaway.js";
import { uploads } from "./uploads.js";
import { causeOf } from "./words.js";

/** @type {import("./app.js").View[]} */
const VIEWS = ["train", "inside", "text", "away"];

/**
 * @param {App} app
 * @returns {() => void} draws them
 */
function viewTabs(app) {
  for (const view of VIEWS) byId(`tab-${view}`).addEventListener("click", () => app.show(view));
  return () => {
    document.body.dataset.view = app.view;
    for (const view of VIEWS) {
      byId(`tab-${view}`).setAttribute("aria-current", String(view === app.view));
      byId(`view-${view}`).hidden = view !== app.view;
    }
  };
}

/** @returns {Promise<void>} */
async function startPage() {
  byId("dismiss").addEventListener("click", () => showProblem(""));
  addEventListener("keydown", (event) => {
    if (event.key === "Escape") showProblem("");
  });

  const app = await App.start();
  const parts = [viewTabs, controlBar, guidePanel, modelCards, dashboard];
  app.drawers = [...parts, insideView, uploads, takeawayView].map((part) => part(app));
  addEventListener("hashchange", () => app.followAddress());
  app.drawNow();
}

startPage().catch((error) => {
  showProblem(
    `The playground cannot start: ${causeOf(error)}. It needs WebAssembly with SIMD, as in ` +
      "Chrome, Firefox and Safari since 2023.",
  );
});
