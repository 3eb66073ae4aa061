// Pans and zooms a viewport by drag, pinch, wheel and keyboard.

/** @import { Viewport } from "./viewport.js" */

/** A pointer that has moved further than this, in pixels, is dragging and not clicking. */
const DRAG = 4;

/** @type {Record<string, ((viewport: Viewport) => void) | undefined>} */
const TIMELINE_KEYS = {
  ArrowLeft: (viewport) => viewport.pan(-0.15),
  ArrowRight: (viewport) => viewport.pan(0.15),
  "+": (viewport) => viewport.zoom(1.6),
  "=": (viewport) => viewport.zoom(1.6),
  "-": (viewport) => viewport.zoom(1 / 1.6),
  0: (viewport) => viewport.show(viewport.bounds),
};

/**
 * Each listener is given a share of the element's width.
 * @param {HTMLElement} element
 * @param {Viewport} viewport
 * @param {{onHover: (share: number | null) => void, onClick: (share: number) => void}} listeners
 */
export function steer(element, viewport, { onHover, onClick }) {
  /** @type {Map<number, number>} where each pointer that is down was last */
  const pointers = new Map();
  let travelled = 0;
  const shareOf = (/** @type {MouseEvent} */ event) => event.offsetX / element.clientWidth;

  element.onpointerdown = (event) => {
    if (event.button !== 0) return;
    element.setPointerCapture(event.pointerId);
    pointers.set(event.pointerId, shareOf(event));
    travelled = 0;
  };
  element.onpointermove = (event) => {
    const [from, to] = [pointers.get(event.pointerId), shareOf(event)];
    onHover(from === undefined ? to : null);
    if (from === undefined) return;
    pointers.set(event.pointerId, to);
    travelled += Math.abs(to - from) * element.clientWidth;
    const other = [...pointers].find(([id]) => id !== event.pointerId)?.[1];
    if (other === undefined) viewport.pan(from - to);
    else if ((to - other) * (from - other) > 0) viewport.zoom((to - other) / (from - other), other);
  };
  element.onlostpointercapture = (event) => pointers.delete(event.pointerId);
  element.onpointerleave = () => onHover(null);
  element.onclick = (event) => travelled < DRAG && onClick(shareOf(event));

  element.onwheel = (event) => {
    // A touchpad's pinch comes as Ctrl and the wheel. The wheel alone is left to scroll the page.
    const isSideways = event.shiftKey || Math.abs(event.deltaX) > Math.abs(event.deltaY);
    if (event.ctrlKey || event.metaKey) {
      viewport.zoom(Math.exp(-Math.min(Math.max(event.deltaY, -30), 30) / 80), shareOf(event));
    } else if (isSideways) viewport.pan((event.deltaX || event.deltaY) / element.clientWidth);
    else return;
    event.preventDefault();
  };
  element.onkeydown = (event) => {
    const move = TIMELINE_KEYS[event.key];
    if (!move || event.ctrlKey || event.metaKey || event.altKey) return;
    move(viewport);
    event.preventDefault();
  };
}
