// The part of the picture to search, drawn on a frame.

import { byId, el } from "../results/dom.js";
import { order, pictures } from "./agent.js";
import { cameraName, listCameras, pickedCameras } from "./cameras.js";
import { setPriced } from "./prices.js";
import { act, attempts, setup } from "./state.js";

/** Left, top, right and bottom, in percent. */
const WHOLE = [0, 0, 100, 100];
/** A smaller drag is a slip. */
const LEAST_SIDE = 2;

const easel = byId("easel", HTMLElement);
const backdrop = byId("backdrop", HTMLImageElement);
const cameraChoice = byId("backdrop-camera", HTMLSelectElement);
const buyButton = byId("buy-backdrop", HTMLButtonElement);
const attempt = attempts("region-failure");
const fields = ["Left", "Top", "Right", "Bottom"].map((name) => {
  const field = el("input", { type: "number", min: "0", max: "100", ariaLabel: `${name} edge, in percent` });
  byId("edges", HTMLElement).append(el("label", { className: "hint" }, name, field));
  field.onchange = () => setEdges(fields.map((each) => each.valueAsNumber));
  return field;
});
let edges = WHOLE;
/** @type {Camera[]} */
let cameras = [];

/** As `--region` takes it. */
export function region() {
  const [left, top, right, bottom] = edges;
  return String(edges) === String(WHOLE) ? "" : `${left}%,${top}%,${right - left}%,${bottom - top}%`;
}

/** @param {number[]} corners two opposite ones */
function setEdges(corners) {
  const [x1, y1, x2, y2] = corners.map((percent) => Math.min(Math.max(Math.round(percent), 0), 100));
  if (Math.abs(x2 - x1) >= LEAST_SIDE && Math.abs(y2 - y1) >= LEAST_SIDE) {
    edges = [Math.min(x1, x2), Math.min(y1, y2), Math.max(x1, x2), Math.max(y1, y2)];
  }
  const [left, top, right, bottom] = edges;
  for (const [at, field] of fields.entries()) field.valueAsNumber = edges[at];
  byId("drawn", HTMLElement).style.inset = `${top}% ${100 - right}% ${100 - bottom}% ${left}%`;
  byId("region-chosen", HTMLElement).textContent = region() ? `${right - left}% × ${bottom - top}%` : "whole";
}

async function offerCameras() {
  cameras = pickedCameras().length ? pickedCameras() : (setup.value?.cameras ?? []);
  cameraChoice.replaceChildren(...cameras.map((camera) => new Option(cameraName(camera))));
  cameraChoice.hidden = cameras.length < 2;
  await showBackdrop();
}

/** @param {PictureId} [bought] otherwise any whole frame of the camera that the store has */
async function showBackdrop(bought) {
  const video = cameras.at(cameraChoice.selectedIndex);
  const held = bought ?? (video ? await order("backdrop", { video }) : null);
  const address = held === null ? null : await pictures(held);
  if (address) backdrop.src = address;
  backdrop.hidden = !address;
  easel.style.setProperty("--aspect", String(video?.aspect ?? 16 / 9));
  if (!setup.value) return;
  if (video)
    setPriced(
      buyButton,
      address ? "Fetch a recent frame" : "Fetch a frame to draw on",
      setup.value.prices.sharp,
    );
  else setPriced(buyButton, "List the cameras, to draw on a frame", setup.value.prices.listing);
}

async function buy() {
  const video = cameras.at(cameraChoice.selectedIndex);
  if (video) await act("buy_backdrop", { video }).then(showBackdrop);
  else await listCameras().finally(offerCameras);
}

/** @param {PointerEvent} event */
function point({ clientX, clientY }) {
  const { left, top, width, height } = easel.getBoundingClientRect();
  return [(100 * (clientX - left)) / width, (100 * (clientY - top)) / height];
}

easel.addEventListener("pointerdown", (down) => {
  easel.setPointerCapture(down.pointerId);
  easel.onpointermove = (move) => setEdges([...point(down), ...point(move)]);
});
easel.onlostpointercapture = () => {
  easel.onpointermove = null;
};
byId("choose-region", HTMLButtonElement).onclick = () => {
  byId("region", HTMLDialogElement).showModal();
  attempt(offerCameras);
};
byId("whole-picture", HTMLButtonElement).onclick = () => setEdges(WHOLE);
cameraChoice.onchange = () => attempt(() => showBackdrop());
buyButton.onclick = () => attempt(buy);
setEdges(WHOLE);
