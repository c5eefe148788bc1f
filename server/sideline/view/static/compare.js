// Several runs on one chart, and the figures of `sideline compare`.

import { axisChoice, chart, colour } from "./chart.js";
import { marks } from "./controls.js";
import { card, h, select, submitting, table } from "./dom.js";
import { ask, choose, route } from "./store.js";
import { compact, duration, metric, number, ranked, setting } from "./words.js";

const FIGURES_MS = 15_000; // between two readings of live runs, which parse every line
const MEASURES = { final_return: number, steps_to_goal: compact, seconds_to_goal: duration };

export function comparePage(names, all) {
  const runs = names.flatMap((name) => all.filter((run) => run.name === name && run.state !== "unreadable"));
  const policies = [...new Set(runs.flatMap((run) => Object.keys(run.policies)))];
  const policy = policies.find((each) => each === route().get("policy")) ?? policies[0];
  const sources = runs.flatMap((run, at) => {
    const [curves, details] = ["curves", "run"].map(
      (path) => ask(path, { run: run.name }, run.version).value,
    );
    if (!Object.hasOwn(curves ?? {}, policy)) return [];
    return {
      label: run.name,
      colour: colour(at),
      curves: curves[policy],
      changes: details?.changes ?? [],
      details,
    };
  });
  const changes = sources.flatMap(({ label, changes, curves }) =>
    marks(changes, policy, curves).map((mark) => ({ ...mark, label: `${label}: ${mark.label}` })),
  );
  const [keys] = ranked([...new Set(sources.flatMap(({ curves }) => Object.keys(curves)))]);
  const key = keys.find((each) => each === route().get("metric")) ?? keys[0];
  const tools = h(
    "div.row",
    policies.length > 1 &&
      select(
        "Policy",
        policies.map((each) => [each, each]),
        policy,
        (policy) => choose({ policy }),
      ),
    select(
      "Metric",
      keys.map((each) => [each, metric(each)[0]]),
      key,
      (metric) => choose({ metric }),
    ),
    axisChoice(),
  );
  const swatch = (name) => {
    const style = `color: ${colour(runs.findIndex((run) => run.name === name))}`;
    return h("a.swatch", { href: `#${new URLSearchParams({ run: name })}` }, h("i.dot", { style }), name);
  };
  const absent = names.filter(
    (name) => !runs.some((run) => run.name === name && Object.hasOwn(run.policies, policy)),
  );
  return h(
    "article",
    { key: "comparison" },
    h("header.top", h("div", h("h1", "Comparing"), h("p.lead", "This page's address keeps the choice."))),
    absent.length > 0 &&
      h(
        "p.banner",
        `Not found, or with no metrics${policy ? ` of policy “${policy}”` : ""}: ${absent.join(", ")}.`,
      ),
    h(
      "div.row",
      sources.map(({ label }) => swatch(label)),
    ),
    key && chart(key, sources, changes, tools),
    runs.length > 0 && figures(runs, policy, swatch, caveats(sources)),
  );
}

/** Settings are read from checkpoints, and the table does not say when a change was made. */
const caveats = (sources) =>
  sources.flatMap(({ label, changes, details }) => [
    details?.checkpoints.length === 0 && `The settings of ${label} show once it has a checkpoint.`,
    changes.length > 0 && `${label} was also changed while it trained, at the marks.`,
  ]);

function figures(runs, policy, swatch, notes) {
  const query = runs.map((run) => ["run", run.name]);
  if (route().get("goal")) query.push(["goal", route().get("goal")]);
  const version = runs.map((run) =>
    run.state === "live" ? Math.floor(Date.now() / FIGURES_MS) : run.version,
  );
  const { value, error } = ask("compare", query, version.join());
  const found = value?.policies.find((each) => each.policy === policy);
  if (!found) return error && h("p.banner", error);
  const { goal, groups, self_play } = found;
  const estimate = (group, name) => {
    const [figure, format, against] = [group[name], MEASURES[name], group.against_first?.[name].verdict];
    return [
      h("b", figure ? format(figure.mean) : "not reached"),
      figure?.low != null && h("small", `${format(figure.low)} to ${format(figure.high)}`),
      against && h(`small.judged.${against.split(" ")[0]}`, against),
    ];
  };
  const row = (group, at) => [
    at + 1,
    group.runs.map(({ run }) => swatch(run)),
    Object.entries(group.settings).map(([key, value]) => h("div", h("code", key), " ", setting(value))),
    `${group.reached} of ${group.runs.length}`,
    ...Object.keys(MEASURES).map((name) => estimate(group, name)),
  ];
  const toGoal = ["Steps", "Time"].map((each) => `#${each} to ${number(goal, 4)}`);
  const input = { name: "goal", type: "number", step: "any", placeholder: Number(goal.toPrecision(4)) };
  return card(
    "Did it help?",
    "Runs that differ only in their seed are a group. Each is held against the first, with 95% intervals.",
    table(["Group", "Runs", "Settings that differ", "#Reached", "#Final return", ...toGoal], groups.map(row)),
    notes.map((text) => text && h("p.lead", text)),
    self_play && h("p.lead", "In self-play the opponent improves too, so use `sideline eval --against`."),
    h(
      "form.field",
      { onsubmit: submitting(({ goal }) => choose({ goal: goal || null })) },
      h("label", h("span", "Goal return"), h("input", input)),
      h("button", "Set"),
    ),
  );
}
