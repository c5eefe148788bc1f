// The frame: the list of runs, beside one run or a comparison.

import { comparePage } from "./compare.js";
import { card, h, morph, select, submitting } from "./dom.js";
import { runPage } from "./run.js";
import { choose, route, signIn, start, state, toggle, update } from "./store.js";
import { number, STATES, stateOf } from "./words.js";

const FILTER_FROM = 10; // runs
const THEMES = Object.entries({ "light dark": "System theme", light: "Light", dark: "Dark" });

function page() {
  const folder = state.listing?.folder;
  const isLive = (run) => run.state === "live";
  const age = (run) => (isLive(run) ? run.started : run.written) ?? 0; // the live keep their order
  const runs = state.listing?.runs.toSorted((a, b) => isLive(b) - isLive(a) || age(b) - age(a)) ?? [];
  const compared = route().getAll("compare");
  if (runs.length && !compared.length && !route().has("run")) {
    history.replaceState(null, "", `#${new URLSearchParams({ run: runs[0].name })}`);
  }
  const name = compared.length ? null : route().get("run");
  document.title = [compared.length ? "Comparing" : name, "Sideline"].filter(Boolean).join(" · ");
  const content = () => {
    if (state.needsToken) return tokenForm();
    if (!state.listing) return null;
    if (compared.length) return comparePage(compared, runs);
    return name === null
      ? welcome(folder)
      : runPage(
          name,
          runs.find((run) => run.name === name),
        );
  };
  const gone =
    "The view's server has gone, so this is what was last seen. The page recovers once it is back.";
  return h(
    "div",
    h(
      "button.skip",
      { type: "button", onclick: () => document.querySelector("main").focus() },
      "Skip the list",
    ),
    sidebar(runs, name, compared),
    h("main", { tabindex: -1 }, state.gone && h("p.banner", { role: "alert" }, gone), content()),
  );
}

function sidebar(runs, current, compared) {
  const isOpen = state.open.has("runs");
  const matching = runs.filter((run) => run.name.toLowerCase().includes(state.filter.toLowerCase()));
  const oninput = (event) => update({ filter: event.target.value });
  const setTheme = (theme) => {
    localStorage.theme = theme;
    update();
  };
  return h(
    `nav.side${isOpen ? ".open" : ""}`,
    { "aria-label": "Runs" },
    h(
      "header",
      h("img", { src: "icon.svg", alt: "" }),
      h("b", "Sideline"),
      h(
        "button.menu",
        { type: "button", "aria-expanded": `${isOpen}`, onclick: () => toggle("runs") },
        "Runs",
      ),
    ),
    runs.length > 1 && h("p.lead", "Tick runs to compare them."),
    (runs.length >= FILTER_FROM || state.filter) &&
      h("input", { type: "search", placeholder: "Filter", "aria-label": "Filter the runs", oninput }),
    h(
      "ul",
      matching.map((run) => entry(run, run.name === current, compared)),
    ),
    select("Theme", THEMES, localStorage.theme ?? THEMES[0][0], setTheme),
  );
}

function entry(run, isCurrent, compared) {
  const { name } = run;
  const [policy] = Object.values(run.policies);
  const checked = compared.includes(name);
  const onchange = () =>
    choose({ compare: checked ? compared.filter((each) => each !== name) : [...compared, name] });
  const score = policy?.last[policy.measure];
  const link = {
    href: `#${new URLSearchParams({ run: name })}`,
    "aria-current": isCurrent && "page",
    onclick: () => {
      if (state.open.has("runs")) toggle("runs");
    },
  };
  return h(
    "li",
    { key: name },
    h("input", { type: "checkbox", "aria-label": `Compare ${name}`, checked, onchange }),
    h(
      "a",
      link,
      h("b", name),
      h(
        "small",
        h(`i.dot.${stateOf(run)}`),
        STATES[stateOf(run)],
        score != null && ` · ${number(score)}`,
        run.warnings > 0 && h("span.alarm", ` · ${run.warnings} warning${run.warnings > 1 ? "s" : ""}`),
      ),
      spark(policy?.spark ?? []),
    ),
  );
}

function spark(values) {
  const [low, high] = [Math.min(...values), Math.max(...values)];
  const point = (value, at) => [
    (at * 48) / (values.length - 1 || 1),
    19 - (18 * (value - low)) / (high - low || 1),
  ];
  return h(
    "svg",
    { viewBox: "0 0 48 20", "aria-hidden": "true" },
    h("polyline", { points: values.flatMap(point) }),
  );
}

const welcome = (folder) =>
  card(
    "No runs yet",
    `A run appears here as soon as it starts in the folder ${folder}. To try it:`,
    h("pre", "sideline train --env CartPole-v1"),
  );

const tokenForm = () =>
  card(
    "This view needs its token",
    sessionStorage.token ? "That token is wrong." : "It is in the view's --token-file, or in SIDELINE_TOKEN.",
    h(
      "form.row",
      { onsubmit: submitting(({ token }) => signIn(token)) },
      h("input", { name: "token", type: "password", required: true, "aria-label": "Token" }),
      h("button", "Open"),
    ),
  );

matchMedia("(prefers-color-scheme: dark)").onchange = () => update();
start(() => {
  document.documentElement.style.colorScheme = localStorage.theme ?? "";
  morph(document.getElementById("page"), page());
});
