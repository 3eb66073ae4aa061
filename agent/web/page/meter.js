// What the search has spent of its budget, what the page has spent in all, and the way to stop or add more.

import { byId, el } from "../results/dom.js";
import { counted, duration, size } from "../results/words.js";
import { budgetPrice } from "./prices.js";
import { act, attempts, findings, status } from "./state.js";

const moreBudget = byId("more-budget", HTMLInputElement);
const carryOn = byId("carry-on", HTMLFormElement);
const stop = byId("stop", HTMLButtonElement);
const attempt = attempts("meter-failure");

/**
 * The share that is used of whichever limit binds, and all of it in words.
 * @param {NonNullable<Status["meter"]>} meter
 * @returns {[number, string]}
 */
function reading({ spent, limit, seconds }) {
  const [elapsed, allowed] = seconds ?? [0, 0];
  const words = [
    size(spent.bytes) + (limit.bytes ? ` of ${size(limit.bytes)}` : ""),
    limit.frames ? `${spent.frames} of ${counted(limit.frames, "frame")}` : counted(spent.frames, "frame"),
    seconds && `${duration(1000 * Math.min(Math.floor(elapsed), allowed))} of ${duration(1000 * allowed)}`,
  ];
  const share = (/** @type {number} */ used, /** @type {number | null | undefined} */ of) =>
    of ? used / of : 0;
  const shares = [
    share(spent.bytes, limit.bytes),
    share(spent.frames, limit.frames),
    share(elapsed, allowed),
  ];
  return [Math.max(...shares), words.filter(Boolean).join(" · ")];
}

/** @param {Status} now */
function stateInWords({ is_going: isGoing, is_halted: isHalted, failure, meter }) {
  const exhibit = findings.value?.exhibit;
  if (!isGoing && failure) return exhibit?.closing ? "The last result" : "Failed";
  if (!isGoing)
    return exhibit?.closing?.unreached.length ? "Partial result" : isHalted ? "Stopped" : "Finished";
  if (isHalted) return "Stopping…";
  if (!meter) return "Loading the network…";
  if (exhibit?.is_ranking) return "Ranking…";
  return exhibit?.lanes.length ? "Searching…" : "Getting listings and change tracks…";
}

/** @param {Status["tab"]} tab */
function showTab(tab) {
  const total = Object.values(tab).reduce((sum, cost) => sum + cost.bytes, 0);
  for (const element of document.querySelectorAll(".total")) {
    Object.assign(element, { textContent: size(total), title: counted(total, "byte") });
  }
  const rows = Object.entries(tab).flatMap(([purpose, { frames, bytes }]) => [
    el("dt", {}, purpose),
    el("dd", {}, frames ? `${counted(frames, "frame")}, ` : "", size(bytes)),
  ]);
  byId("tab", HTMLElement).replaceChildren(...(rows.length ? rows : [el("dt", {}, "Nothing yet")]));
}

/** @param {Unreached[]} sources */
function showSilent(sources) {
  const words = sources.map(({ source, reason }) => `No answer from ${source}: ${reason}`).join("\n");
  for (const element of document.querySelectorAll(".silent")) setText(element, words);
}

/**
 * A screen reader would say it again if it were set to what it is.
 * @param {Element} element
 * @param {string} text
 */
function setText(element, text) {
  if (element.textContent !== text) element.textContent = text;
}

/** @param {string} budget */
export function suggestMore(budget) {
  moreBudget.value = budget;
  showMorePrice();
}

function showMorePrice() {
  byId("more-price", HTMLElement).textContent = budgetPrice(moreBudget.value);
}

status.watch((now) => {
  showTab(now.tab);
  showSilent(now.silent);
  const exhibit = findings.value?.exhibit;
  const [share, words] = now.meter ? reading(now.meter) : [0, "Nothing spent"];
  byId("meter", HTMLElement).hidden = !exhibit?.question;
  byId("meter", HTMLElement).classList.toggle("going", now.is_going);
  byId("question", HTMLElement).textContent = exhibit?.question ?? "";
  setText(byId("state", HTMLElement), stateInWords(now));
  byId("used", HTMLElement).textContent = now.failure ? `The try that failed: ${words}` : words;
  byId("gauge", HTMLProgressElement).value = share;
  setText(byId("search-failure", HTMLElement), now.failure ?? "");
  stop.hidden = !now.is_going;
  stop.textContent = now.is_halted ? "Stop now" : "Stop";
  carryOn.hidden = now.is_going || !exhibit?.closing;
});

stop.onclick = () => attempt(() => act("stop", {}));
carryOn.addEventListener("submit", (event) => {
  event.preventDefault();
  attempt(() => act("carry_on", { budget: moreBudget.value }));
});
moreBudget.oninput = showMorePrice;
showMorePrice();
