// Keeps the page in step with the daemon, and answers the viewer.

import { actions } from "./actions.js";
import { call, Failure, token } from "./client.js";
import { byId, h, show } from "./dom.js";
import { setClock } from "./format.js";
import { tokenPrompt, topBar, troubleOf } from "./frame.js";
import { headline } from "./jobs.js";
import { choices, nothing } from "./parts.js";
import { loadView } from "./routes.js";

const pollEvery = 3000;
const hiddenPollEvery = 30_000;
const noticeLasts = 6000;

/** @type {Overview | undefined} */
let overview;
/** @type {import("./routes.js").View | undefined} */
let view;
/** @type {Failure | undefined} */
let failure;
let commanding = false;
/** Counts the refreshes, so that one which was overtaken shows nothing. */
let turn = 0;
let nextPoll = 0;
let noticeEnd = 0;

async function refresh() {
  const mine = ++turn;
  clearTimeout(nextPoll);
  try {
    const loaded = await Promise.all([loadOverview(), loadView(location.hash)]);
    if (mine !== turn) return;
    [overview, view] = loaded;
    failure = undefined;
  } catch (error) {
    if (mine !== turn) return;
    failure = error instanceof Failure ? error : new Failure(0, String(error));
  }
  if (failure?.status === 401) {
    overview = view = undefined;
    draw();
    byId("token").focus();
    return;
  }
  nextPoll = setTimeout(refresh, document.hidden ? hiddenPollEvery : pollEvery);
  try {
    draw();
  } catch (error) {
    // What was drawn before must not go on looking current.
    show(byId("view"), nothing(`The page cannot show the daemon's reply (${error}). Reload it, or use the command line.`));
    throw error;
  }
}

async function loadOverview() {
  /** @type {Overview} */
  const loaded = await call("GET", "overview");
  setClock(loaded.now);
  return loaded;
}

function draw() {
  const locked = failure?.status === 401;
  const trouble = locked ? undefined : troubleOf(overview, failure);
  show(byId("top"), ...topBar(overview));
  show(byId("trouble"), trouble && h("p", {}, h("b", {}, trouble.title), " ", trouble.text));
  byId("view").classList.toggle("stale", !!trouble);
  const summary = trouble?.title ?? (overview && headline(overview.jobs).title);
  document.title = summary ? `${summary} · dorisync` : "dorisync";
  if (locked) show(byId("view"), tokenPrompt());
  else if (overview && view) show(byId("view"), ...view.draw(overview, barred()));
  else show(byId("view"), !trouble && nothing("Loading…"));
}

/** Why the viewer can give no command now, if so. */
function barred() {
  if (overview?.read_only) return "This token is read-only";
  if (failure) return "The state of the job is not known";
  return commanding ? "A command is under way" : "";
}

/**
 * Tells how a command went. A failure stays until it is dismissed.
 * @param {string} text
 */
function notify(text, failed = false) {
  clearTimeout(noticeEnd);
  const dismiss = failed && h("button", { type: "button", "data-do": "dismiss" }, "Dismiss");
  show(byId("notice"), text && h(failed ? "p.bad" : "p.good", {}, h("span", {}, text), dismiss));
  if (text && !failed) noticeEnd = setTimeout(notify, noticeLasts, "");
}

/** @param {string} name */
async function command(name) {
  const [action, status] = [actions[name], view?.status];
  if (!action || !status) return;
  const position = [...document.querySelectorAll("main .actions button")].findIndex((button) => button.matches(`[data-do=${name}]`));
  commanding = true;
  draw();
  try {
    notify(await action.run(status));
  } catch (error) {
    const { status: code, message } = /** @type {Failure} */ (error);
    notify(code === 0 ? `It is not known whether the daemon has acted: ${message}.` : `The daemon refused: ${message}`, true);
  }
  await refresh();
  commanding = false;
  draw();
  // The button lost the focus while it was disabled.
  const button = document.querySelectorAll("main .actions button")[position];
  if (button instanceof HTMLElement && !document.activeElement?.matches("main *, header *")) button.focus();
}

/**
 * Over plain HTTP there is no clipboard to write to, so the text is left selected.
 * @param {Element | null} code
 */
async function copy(code) {
  if (!code) return;
  getSelection()?.selectAllChildren(code);
  try {
    await navigator.clipboard.writeText(code.textContent ?? "");
    notify("Copied.");
  } catch {
    notify("Press Ctrl-C or ⌘C to copy it.");
  }
}

/** @param {string} text */
function useToken(text) {
  token.set(text);
  refresh();
}

/** @type {Record<string, (button: HTMLButtonElement) => void>} */
const controls = {
  copy: (button) => copy(button.previousElementSibling),
  dismiss: () => notify(""),
  forget: () => useToken(""),
  level: ({ value }) => {
    choices.level = value;
    draw();
  },
  more: ({ value }) => {
    choices.pages.set(value, (choices.pages.get(value) ?? 0) + 1);
    draw();
  },
};

addEventListener("click", ({ target }) => {
  const button = target instanceof Element ? target.closest("button") : null;
  const name = button?.dataset.do;
  if (name) (controls[name] ?? (() => command(name)))(button);
});

addEventListener("input", ({ target }) => {
  if (!(target instanceof HTMLInputElement) || target.id !== "filter") return;
  choices.filter = target.value;
  draw();
});

addEventListener("submit", (event) => {
  const field = event.target instanceof Element && event.target.querySelector("#token");
  if (!(field instanceof HTMLInputElement)) return;
  event.preventDefault();
  useToken(field.value.trim());
  field.value = "";
});

addEventListener("keydown", (event) => {
  if (event.key !== "/" || event.ctrlKey || event.metaKey || event.target instanceof HTMLInputElement) return;
  event.preventDefault();
  document.getElementById("filter")?.focus();
});

addEventListener("hashchange", () => {
  Object.assign(choices, { filter: "", level: "", pages: new Map() });
  view = undefined;
  draw();
  byId("view").focus();
  scrollTo(0, 0);
  refresh();
});

document.addEventListener("visibilitychange", () => {
  if (document.hidden) return;
  draw(); // after a sleep, what is there is stale until the daemon answers
  refresh();
});

draw();
refresh();
