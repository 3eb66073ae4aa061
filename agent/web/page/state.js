// What the agent last said, and who is told when that changes.

import { byId } from "../results/dom.js";
import { Findings } from "../results/findings.js";
import { CutOff, order } from "./agent.js";

/** Between two looks at the agent's status, while it is at work. */
const POLL_MILLIS = 150;

/** @template Value */
class Watched {
  /** @type {Value | null} */
  value = null;
  /** @type {((value: Value) => void)[]} */
  #watchers = [];

  /** @param {(value: Value) => void} watcher */
  watch(watcher) {
    this.#watchers.push(watcher);
  }

  /** @param {Value} value */
  set(value) {
    this.value = value;
    for (const watcher of this.#watchers) watcher(value);
  }
}

/** @type {Watched<Setup>} */
export const setup = new Watched();
/** @type {Watched<Status>} */
export const status = new Watched();
/** @type {Watched<Findings>} */
export const findings = new Watched();

let ordersUnderWay = 0;
let timer = 0;
let lastRefresh = Promise.resolve();

/** One at a time, so that an old answer never follows a newer one. */
export function refresh() {
  lastRefresh = lastRefresh.then(catchUp).catch(showTrouble);
  return lastRefresh;
}

async function catchUp() {
  const [before, now] = [status.value, await order("status", {})];
  const hasChanged = now.version !== before?.version;
  if (!before || (hasChanged && !now.is_going)) setup.set(await order("setup", {}));
  const exhibit = hasChanged ? await order("exhibit", {}) : null;
  if (exhibit) findings.set(new Findings(exhibit));
  status.set(now);
  byId("trouble", HTMLElement).textContent = "";
  if (now.is_going || now.is_busy || ordersUnderWay > 0) refreshSoon();
}

function refreshSoon() {
  clearTimeout(timer);
  timer = setTimeout(refresh, POLL_MILLIS);
}

/**
 * An order that changes or spends something. The page follows it while it is carried out.
 * @template {keyof Orders} Name
 * @param {Name} name
 * @param {Orders[Name][0]} details
 */
export async function act(name, details) {
  ordersUnderWay++;
  refreshSoon();
  try {
    return await order(name, details);
  } finally {
    ordersUnderWay--;
    await refresh();
  }
}

/**
 * Does some work, and says in an element why it failed.
 * @param {string} failureId
 * @param {() => Promise<unknown>} work
 */
export async function explainFailure(failureId, work) {
  const failure = byId(failureId, HTMLElement);
  failure.textContent = "";
  try {
    await work();
  } catch (error) {
    if (error instanceof CutOff) showTrouble(error);
    else failure.textContent = error instanceof Error ? error.message : String(error);
  }
}

/**
 * Makes a function that does the same, but ignores any work while some is under way. A second click on a price
 * therefore never buys twice.
 * @param {string} failureId
 */
export function attempts(failureId) {
  const owner = byId(failureId, HTMLElement).parentElement ?? document.body;
  return async (/** @type {() => Promise<unknown>} */ work) => {
    if (owner.ariaBusy) return;
    owner.ariaBusy = "true";
    await explainFailure(failureId, work);
    owner.ariaBusy = null;
  };
}

/** @param {Error} error */
function showTrouble(error) {
  for (const dialog of document.querySelectorAll("dialog")) dialog.close();
  byId("trouble", HTMLElement).textContent = error.message;
}
