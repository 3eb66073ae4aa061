// Puts the page together.

import { button, byId, el } from "../results/dom.js";
import { Results } from "../results/results.js";
import { pictures } from "./agent.js";
import { browse } from "./browser.js";
import { offerClip } from "./clip.js";
import { setPriced } from "./prices.js";
import { act, attempts, findings, refresh, setup, status } from "./state.js";
import "./exports.js";
import "./form.js";
import "./meter.js";
import "./teacher.js";

const results = new Results(pictures, { onOpen: browse, onClip: offerClip });
byId("aside", HTMLElement).before(results.element);
byId("teacher", HTMLElement).after(results.summary);

const attempt = attempts("desk-failure");
const sharpenButton = button("", () => attempt(() => act("sharpen", { pictures: blurred() })), {
  id: "sharpen",
});
const browseButton = button("Browse", () => browse(results.hits.visible[0]), { id: "browse" });
results.hits.header.append(el("span", { className: "actions" }, sharpenButton, browseButton));

/** The hits in view that have only the small picture that the search needed. */
function blurred() {
  return results.hits.visible.flatMap(({ frame }) => (frame && !frame.sharp ? [frame.picture] : []));
}

function offerActions() {
  const count = blurred().length;
  browseButton.hidden = results.hits.visible.length === 0;
  sharpenButton.hidden = count === 0 || !findings.value?.exhibit.closing || Boolean(status.value?.is_going);
  if (setup.value) setPriced(sharpenButton, `Sharpen ${count}`, setup.value.prices.sharp, count);
}

setup.watch(({ sources }) => {
  byId("sources", HTMLElement).textContent = sources.join(", ");
  byId("main", HTMLElement).hidden = false;
});
findings.watch((found) => {
  const { question, closing, lanes } = found.exhibit;
  document.title = question ? `${question} – framesift` : "framesift";
  byId("welcome", HTMLElement).hidden = Boolean(question);
  byId("aside", HTMLElement).hidden = lanes.length === 0;
  byId("exports", HTMLElement).hidden = !closing;
  results.show(found);
  if (!question) byId("phrase", HTMLElement).focus();
});
status.watch(offerActions);
results.hits.element.addEventListener("filled", offerActions);

// Another tab may have been at work.
addEventListener("focus", refresh);
refresh();
