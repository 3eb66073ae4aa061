// Lays out a report from the data in its own file.

import { byId, el } from "./results/dom.js";
import { Findings } from "./results/findings.js";
import { Results } from "./results/results.js";
import { fullDate } from "./results/words.js";

/** @type {{exhibit: Exhibit, pictures: Record<PictureId, string | undefined>, made: string}} */
const { exhibit, pictures, made } = JSON.parse(byId("data", HTMLScriptElement).text);
const results = new Results(async (id) => (pictures[id] ? `data:image/jpeg;base64,${pictures[id]}` : null));

document.title = `${exhibit.question} – framesift report`;
const origin = el(
  "p",
  { className: "quiet" },
  `A framesift report, made ${fullDate(new Date(made))}. All clock times are in your time zone.`,
);
document.body.append(
  el("header", {}, el("h1", {}, exhibit.question), origin),
  results.summary,
  results.element,
);
results.show(new Findings(exhibit));
