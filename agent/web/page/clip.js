// A hit as an MP4: first a quote, then the bytes, then a player.

import { button, byId, el } from "../results/dom.js";
import { placeKey } from "../results/findings.js";
import { duration, size, when } from "../results/words.js";
import { addressOf, order } from "./agent.js";
import { setPriced } from "./prices.js";
import { act, attempts, setup, status } from "./state.js";

/** @typedef {{video: Place, during: Span, small: boolean}} Wish */

const dialog = byId("clip", HTMLDialogElement);
const player = byId("player", HTMLElement);
const gauge = byId("clip-gauge", HTMLProgressElement);
const attempt = attempts("clip-failure");
/** @type {Map<string, Quoted>} quotes cost bytes, and so are kept */
const quotes = new Map();
/** @type {Wish[]} as it was recorded, and small */
let wishes = [];

/** @param {Wish} wish */
const keyOf = ({ video, during, small }) => `${small} ${during.start} ${during.end} ${placeKey(video)}`;

/** @param {Spot} spot */
export function offerClip({ lane, at, card }) {
  // One that is being fetched stays in view until it has come or is stopped.
  if (!dialog.ariaBusy) {
    const during = card?.during ?? { start: at, end: at };
    wishes = [false, true].map((small) => ({ video: { source: lane.source, id: lane.id }, during, small }));
    const facts = `${lane.name} · ${duration(during.end - during.start)}, and 2 s on each side`;
    const title = [
      el("h2", {}, `Clip of ${when(lane, during.start)}`),
      el("span", { className: "quiet" }, facts),
    ];
    byId("clip-title", HTMLElement).replaceChildren(...title);
    byId("clip-failure", HTMLElement).textContent = "";
    clearPlayer();
    showOffers(0);
  }
  dialog.showModal();
  byId("offers", HTMLElement).querySelector("button")?.focus();
}

/** @param {number} focused */
function showOffers(focused) {
  const rows = wishes.map((wish, at) => {
    const quoted = quotes.get(keyOf(wish));
    const work = () => (quoted ? fetchClip(wish, quoted) : quote(wish)).finally(() => showOffers(at));
    const control = button("Play", () => attempt(work), { className: at === focused ? "primary" : "" });
    if (quoted?.price) setPriced(control, "Fetch", quoted.price);
    else if (!quoted && setup.value) setPriced(control, "Ask its size", setup.value.prices.quote);
    const about = el("div", {}, el("b", {}, wish.small ? "Small" : "Full size"), el("p", {}, describe(wish)));
    return el("div", { className: "offer" }, about, control);
  });
  byId("offers", HTMLElement).replaceChildren(...rows);
  rows[focused].querySelector("button")?.focus();
}

/** @param {Wish} wish */
function describe(wish) {
  const quote = quotes.get(keyOf(wish))?.quote;
  if (quote) {
    const facts = [size(quote.bytes), duration(1000 * quote.duration_s), `${quote.width} × ${quote.height}`];
    const notes = [
      quote.sound === "none" ? "no sound" : "with sound",
      quote.re_encoded_since && `re-encoded, since ${quote.re_encoded_since}`,
      quote.bucket_bytes && `${size(quote.bucket_bytes)} was read from the bucket`,
    ];
    return [...facts, ...notes.filter(Boolean)].join(" · ");
  }
  const other = quotes.get(keyOf({ ...wish, small: !wish.small }))?.quote;
  const guess = other ? ` About ${size(other.other_bytes)}.` : "";
  return (wish.small ? "Re-encoded, for a slow link." : "As it was recorded.") + guess;
}

/** @param {Wish} wish */
async function quote(wish) {
  quotes.set(keyOf(wish), await act("quote", wish));
}

/**
 * @param {Wish} wish
 * @param {Quoted} quoted
 */
async function fetchClip(wish, { name, quote, price, path }) {
  clearPlayer();
  gauge.max = quote.bytes;
  byId("fetching", HTMLElement).hidden = !price;
  try {
    // "Play" has no price on it, so it buys nothing, even if the file has been deleted since.
    if (price) await act("clip", { name });
  } finally {
    byId("fetching", HTMLElement).hidden = true;
    // What has arrived is kept, so the rest has another price.
    quotes.set(keyOf(wish), await order("requote", { name }));
  }
  if (quotes.get(keyOf(wish))?.price) return;
  const address = await addressOf(`clips/${name}`);
  player.replaceChildren(
    quote.plays_in_browsers
      ? el("video", { src: address, controls: true, autoplay: dialog.open, muted: true, playsInline: true })
      : el("p", {}, `Not every browser plays ${quote.codec}. Open it in a video player.`),
    el("p", { className: "hint" }, "Kept in ", el("code", {}, path)),
    el("a", { className: "button", href: address, download: name }, "Download"),
  );
}

function clearPlayer() {
  const address = player.querySelector("a")?.href;
  player.replaceChildren();
  if (address) URL.revokeObjectURL(address);
}

byId("stop-clip", HTMLButtonElement).onclick = () => order("stop_clip", {});
dialog.addEventListener("close", () => player.querySelector("video")?.pause());
status.watch(({ clip_bytes: arrived }) => {
  gauge.value = arrived;
  byId("arrived", HTMLElement).textContent = `${size(arrived)} of ${size(gauge.max)}`;
});
