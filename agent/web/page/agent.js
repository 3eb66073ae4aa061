// All talk with the agent, which is on this machine. None of it crosses the metered link by itself.

const KEPT_PICTURES = 2000;

// The token moves out of the address, so that it is in no bookmark or screenshot, and lasts as long as the tab.
if (location.hash) sessionStorage.setItem("token", location.hash.slice(1));
history.replaceState(null, "", location.pathname);
addEventListener("hashchange", () => location.reload());
const token = sessionStorage.getItem("token");

/** Nothing more can be done on this page. */
export class CutOff extends Error {}

/**
 * @param {string} path
 * @param {object} [body]
 */
async function request(path, body) {
  const locked = "Open the whole address that framesift ui printed, with the part after the #.";
  if (!token) throw new CutOff(locked);
  const headers = { authorization: `Bearer ${token}`, "content-type": "application/json" };
  const reply = await fetch(path, {
    method: body ? "POST" : "GET",
    headers,
    body: JSON.stringify(body),
  }).catch(() => {
    throw new CutOff(
      "The command framesift ui has ended. Start it again, and open the address that it prints.",
    );
  });
  if (reply.status === 401) throw new CutOff(locked);
  if (!reply.ok) throw new Error((await reply.text()) || reply.statusText);
  return reply;
}

/**
 * @template {keyof Orders} Name
 * @param {Name} name
 * @param {Orders[Name][0]} details
 * @returns {Promise<Orders[Name][1]>}
 */
export async function order(name, details) {
  const { done, error } = await (await request("orders", { order: name, ...details })).json();
  if (error !== undefined) throw new Error(error);
  return done;
}

/** @param {string} path */
export async function addressOf(path) {
  return URL.createObjectURL(await (await request(path)).blob());
}

/** @type {Map<PictureId, Promise<string | null>>} the latest to be used last */
const kept = new Map();

/** @type {Pictures} */
export function pictures(id) {
  const address = kept.get(id) ?? addressOf(`pictures/${id}`).catch(() => null);
  kept.delete(id);
  kept.set(id, address);
  if (kept.size > KEPT_PICTURES) {
    const [[oldest, itsAddress]] = kept;
    kept.delete(oldest);
    itsAddress.then((unused) => unused && URL.revokeObjectURL(unused));
  }
  return address;
}
