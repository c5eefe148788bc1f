// What the page knows, and keeping that fresh. The address after `#` holds every choice worth a link.

const REFRESH_MS = 2000;
const PATIENCE_MS = 30_000;

export const state = {
  listing: null,
  gone: false,
  needsToken: false,
  filter: "",
  format: localStorage.format,
  busy: new Set(),
  open: new Set(),
};
const answers = new Map(); // by URL: {value, error, version, loading, failed}
let wanted = new Set();
let draw;
let refreshes = 0;
let shownRefresh = 0;

export const route = () => new URLSearchParams(location.hash.slice(1));

/** Changes some of the choices. A list repeats its key, and null drops it. */
export function choose(changes) {
  const choices = route();
  for (const [key, value] of Object.entries(changes)) {
    choices.delete(key);
    for (const each of [value ?? []].flat()) choices.append(key, each);
  }
  location.hash = choices;
}

export function update(changes) {
  Object.assign(state, changes);
  wanted = new Set();
  draw();
  for (const url of answers.keys()) if (!wanted.has(url)) answers.delete(url);
}

export function toggle(name) {
  if (!state.open.delete(name)) state.open.add(name);
  update();
}

/** What is known of a route so far. It is asked again, and the page drawn again, when `version` changes. */
export function ask(path, query, version) {
  const url = `${path}?${new URLSearchParams(query)}`;
  const answer = answers.get(url) ?? {};
  answers.set(url, answer);
  wanted.add(url);
  if (answer.version !== version && !answer.loading && !state.gone) {
    Object.assign(answer, { version, loading: true });
    get(url)
      .then((value) => Object.assign(answer, { value, error: null, failed: false }))
      .catch((error) => Object.assign(answer, { error: !state.gone && error.message, failed: true }))
      .then(() => {
        answer.loading = false;
        update();
      });
  }
  return answer;
}

/** Runs what a button does, once at a time, and says how it went. `work` gives the words. */
export async function act(name, work) {
  if (state.busy.has(name)) return;
  state.busy.add(name);
  update();
  await work().then(toast, (error) => toast(error.message, true));
  await refresh();
  state.busy.delete(name);
  update();
}

export function post(path, run, body) {
  const options = { method: "POST", body: JSON.stringify(body) };
  return call(`${path}?${new URLSearchParams({ run })}`, options);
}

export function signIn(token) {
  sessionStorage.token = token.trim().replace(/[^!-~]/g, "?"); // a header takes no other character
  refresh();
}

export async function start(drawPage) {
  draw = drawPage;
  addEventListener("hashchange", () => update());
  document.addEventListener("visibilitychange", () => document.hidden || refresh());
  for (;;) {
    if (!document.hidden || !state.listing) await refresh();
    await new Promise((wake) => setTimeout(wake, REFRESH_MS));
  }
}

async function refresh() {
  const turn = ++refreshes;
  const listing = await get("runs", { signal: AbortSignal.timeout(PATIENCE_MS) }).catch(() => state.listing);
  if (turn < shownRefresh) return; // a later one has overtaken it
  shownRefresh = turn;
  for (const answer of answers.values()) if (answer.failed) answer.version = null;
  update({ listing });
}

const get = async (url, options) => (await call(url, options)).json();

async function call(url, options) {
  const headers = { "Content-Type": "application/json", Authorization: `Bearer ${sessionStorage.token}` };
  const response = await fetch(`api/${url}`, { headers, ...options }).catch(() => null);
  Object.assign(state, { gone: !response, needsToken: response?.status === 401 });
  if (response?.ok) return response;
  const detail = (await response?.json().catch(() => null))?.detail;
  throw new Error(typeof detail === "string" ? detail : "The view's server did not answer that.");
}

function toast(text, failed = false) {
  const node = document.getElementById("toast");
  Object.assign(node, { textContent: text, className: failed ? "failed" : "" });
  const clear = () => node.replaceChildren();
  node.onclick = clear;
  document.onkeydown = (event) => {
    if (event.key === "Escape") clear();
  };
  clearTimeout(node.timer);
  if (!failed) node.timer = setTimeout(clear, 4000 + 50 * text.length);
}
