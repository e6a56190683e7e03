// Asks the server, and keeps the view in the address bar.

/** @typedef {Record<string, string | number | bigint | string[] | null | undefined>} Fields */

/** Browsers refuse a history that changes many times a second. */
const ADDRESS_DELAY_MS = 120;

/** @param {Fields} fields A list repeats its name. */
function encode(fields) {
  const query = new URLSearchParams();
  for (const [name, values] of Object.entries(fields)) {
    for (const value of [values ?? []].flat()) query.append(name, String(value));
  }
  return query.toString().replaceAll("%3A", ":").replaceAll("%2F", "/");
}

/**
 * @param {string} route
 * @param {Fields} fields
 */
export async function request(route, fields) {
  const response = await fetch(`api/${route}?${encode(fields)}`).catch(() => {
    throw new Error("The server does not answer. Is `tracedb view` still running?");
  });
  if (response.ok) return response;
  const body = await response.json().catch(() => ({ error: response.statusText }));
  throw new Error(body.error);
}

/**
 * @template T
 * @param {string} route
 * @param {Fields} fields
 * @returns {Promise<T>}
 */
export async function get(route, fields = {}) {
  return (await request(route, fields)).json();
}

/**
 * Runs `work` once at a time. Calls that come meanwhile become one more run, so a drag never
 * piles up requests. `element` is marked as busy until then.
 * @param {HTMLElement} element
 * @param {() => Promise<void>} work
 */
export function oneAtATime(element, work) {
  let isWanted = false;
  let running = Promise.resolve();
  const drain = async () => {
    element.ariaBusy = "true";
    try {
      while (isWanted) {
        isWanted = false;
        await work();
      }
    } finally {
      element.ariaBusy = "false";
    }
  };
  return () => {
    isWanted = true;
    if (element.ariaBusy !== "true") running = drain();
    return running;
  };
}

/**
 * @param {string} view
 * @param {Fields} fields
 */
export function link(view, fields) {
  return `#${view}?${encode(fields)}`.replace(/\?$/, "");
}

/** @type {ReturnType<typeof setTimeout> | undefined} */
let pending;

/**
 * Puts a link in the address bar without following it.
 * @param {string} address
 * @param {boolean} [isJump] Whether Back should return to the address before.
 */
export function remember(address, isJump = false) {
  clearTimeout(pending);
  const before = location.hash;
  if (isJump && address !== before) {
    history.pushState(null, "", address);
  } else {
    const replace = () => location.hash === before && history.replaceState(null, "", address);
    pending = setTimeout(replace, ADDRESS_DELAY_MS);
  }
}
