// The picker for cameras. Learning their names costs a listing.

import { byId, el } from "../results/dom.js";
import { placeKey } from "../results/findings.js";
import { day, duration } from "../results/words.js";
import { order } from "./agent.js";
import { setPriced } from "./prices.js";
import { act, attempts, setup } from "./state.js";

const MOST_ROWS = 200;

const filter = byId("camera-filter", HTMLInputElement);
const listButton = byId("list", HTMLButtonElement);
const allButton = byId("all-cameras", HTMLButtonElement);
const attempt = attempts("cameras-failure");
/** @type {Map<string, Camera>} */
const picked = new Map();

/** None means all. */
export function pickedCameras() {
  return [...picked.values()];
}

/** @param {Camera} camera */
export function cameraName(camera) {
  return setup.value?.sources.length === 1 ? camera.name : `${camera.source}: ${camera.name}`;
}

export async function listCameras() {
  const unreached = await act("list", {});
  setup.set(await order("setup", {}));
  if (unreached.length)
    throw new Error(unreached.map(({ source, reason }) => `${source}: ${reason}`).join("\n"));
}

function showRows() {
  const words = filter.value.trim().toLowerCase();
  const cameras = (setup.value?.cameras ?? []).filter((camera) =>
    cameraName(camera).toLowerCase().includes(words),
  );
  const rest = cameras.length - MOST_ROWS;
  const note =
    rest > 0 ? el("p", { className: "hint" }, `And ${rest.toLocaleString()} more. Filter to find them.`) : "";
  byId("cameras", HTMLElement).replaceChildren(...cameras.slice(0, MOST_ROWS).map(row), note);
  showChoice();
}

/** @param {Camera} camera */
function row(camera) {
  const box = el("input", { type: "checkbox", checked: picked.has(placeKey(camera)) });
  box.onchange = () => {
    if (box.checked) picked.set(placeKey(camera), camera);
    else picked.delete(placeKey(camera));
    showChoice();
  };
  const { start, end } = camera.extent;
  const extent = duration(end - start) + (camera.has_clock ? ` from ${day(start)}` : "");
  return el("label", {}, box, el("span", {}, cameraName(camera)), el("span", { className: "hint" }, extent));
}

function showChoice() {
  allButton.hidden = picked.size === 0;
  const choice = picked.size === 1 ? pickedCameras()[0].name : String(picked.size || "all");
  byId("cameras-chosen", HTMLElement).textContent = choice;
}

filter.oninput = showRows;
listButton.onclick = () => attempt(listCameras);
allButton.onclick = () => {
  picked.clear();
  showRows();
};

setup.watch(({ cameras, is_listed: isListed, prices }) => {
  setPriced(listButton, isListed ? "List again" : "List the cameras", prices.listing);
  filter.hidden = cameras.length < 10;
  showRows();
});
