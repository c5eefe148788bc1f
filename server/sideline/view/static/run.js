// One run's page.

import { axisChoice, chart, colour } from "./chart.js";
import { buttons, changesCard, checkpointsCard, marks } from "./controls.js";
import { card, choice, h, table } from "./dom.js";
import { sensorsCard } from "./sensors.js";
import { ask, choose, route, state, toggle } from "./store.js";
import {
  compact,
  duration,
  FINDINGS,
  metric,
  moment,
  number,
  ranked,
  SCORE,
  STATES,
  setting,
  stateOf,
  TRENDS,
} from "./words.js";

const GAMES_SHOWN = 20;
const EXAMINED_BY = 34_000; // steps, as PATIENCE in findings/case.py
const UNITS = { env_steps: "steps", iteration: "updates", [SCORE]: "return" };

export function runPage(name, run) {
  if (!run) return card("No such run", `There is no run ${name} in ${state.listing.folder}.`);
  if (run.state === "unreadable") return card(name, run.reason);
  const read = (path) => ask(path, { run: name }, run.version);
  const [details, curves] = ["run", "curves"].map(read);
  // An old run's findings are worked out from all of its metrics, which must not hold up the charts.
  const reports = curves.value ? read("findings") : {};
  const names = [
    ...new Set([...Object.keys(run.policies), ...(run.status?.policies ?? []).map((each) => each.policy)]),
  ];
  const policy = names.find((each) => each === route().get("policy")) ?? names[0];
  const own = (table) => (Object.hasOwn(table ?? {}, policy) ? table[policy] : null);
  const [seen, lines] = [own(run.policies), own(curves.value)];
  const report = reports.value?.find((each) => each.policy === policy);
  const faults = new Set([details, curves, reports].map((each) => each.error).filter(Boolean));
  const about = [
    names.length === 1 && policy,
    seen?.algo,
    details.value?.game,
    `updated ${moment(run.written)}`,
  ];
  const tabs = names.map((each) => [each, each]);
  return h(
    "article",
    { key: name },
    h(
      "header.top",
      h("div", h("h1", name), h("p.lead", about.filter(Boolean).join(" · "))),
      h("span.pill", h(`i.dot.${stateOf(run)}`), STATES[stateOf(run)]),
      run.status && buttons(run),
    ),
    [...faults].map((text) => h("p.banner", text)),
    names.length > 1 && choice("Policy", tabs, policy, (policy) => choose({ policy })),
    glance(run, seen ?? { trend: "early", measure: SCORE, last: {}, goals: {} }),
    report && findings(report),
    lines &&
      details.value &&
      charts(policy, lines, seen?.measure, marks(details.value.changes, policy, lines)),
    details.value &&
      h(
        "div.panels",
        h(
          "div.stack",
          changesCard(run, details.value, policy, seen),
          run.status && games(run.status, policy),
          lessons(details.value.parameters, seen?.last ?? {}),
        ),
        checkpointsCard(
          run,
          details.value.checkpoints.filter((each) => each.policy === policy),
        ),
      ),
    report && sensorsCard(report.sensors),
  );
}

function glance(run, { trend, measure, last, goals, steps_per_second, seconds_left }) {
  const [present, past, evidence] = TRENDS[trend];
  const hasWon = last[SCORE] >= goals[SCORE] && run.state === "finished";
  const isPlaying = stateOf(run) === "live";
  const remark = {
    finished: "To train on, raise its stop condition and run the same command.",
    killed: "It ended without saving. The same command resumes it from its last checkpoint.",
    stopped: "The same command resumes it.",
  }[run.state];
  const waiting = run.status?.waiting_for && !run.status.paused && `Waiting for ${run.status.waiting_for}.`;
  const ways = Object.entries(goals).map(([key, goal]) => ({
    key,
    goal,
    done: (goal > 0 && last[key] / goal) || 0,
  }));
  const [nearest] = ways.toSorted((a, b) => b.done - a.done);
  const tile = (label, value, ...note) => h("div.tile", h("dt", label), h("dd", value), h("dd.lead", note));
  const ending = () => {
    if (run.state !== "live") return STATES[run.state];
    if (!nearest) return "When you stop it";
    if (run.status?.paused) return "After the pause";
    return isPlaying && seconds_left != null
      ? `in about ${duration(Math.ceil(seconds_left))}`
      : "Not yet known";
  };
  return h(
    "section.card.glance",
    { key: "glance", "aria-label": "At a glance" },
    h(
      `div.verdict.${hasWon ? "rising" : trend}`,
      h("h2", hasWon ? "It reached its goal" : run.state === "live" ? present : past),
      h(
        "p.lead",
        !hasWon && `The ${measure === "elo" ? "rating" : "return"} ${evidence}. `,
        (run.state !== "finished" && run.reason) || waiting || remark,
      ),
    ),
    h(
      "dl",
      tile(metric(measure)[0], number(last[measure], 4), `after ${number(last.env_steps ?? 0)} steps`),
      tile(
        "Steps a second",
        number(run.state === "live" && !isPlaying ? 0 : steps_per_second),
        `trained for ${duration(last.seconds ?? 0)}`,
      ),
      tile(
        run.state === "live" ? "Finishes" : "Outcome",
        ending(),
        nearest ? `goal: ${compact(nearest.goal)} ${UNITS[nearest.key]}` : "no stop condition",
        nearest && h("progress", { value: Math.max(nearest.done, 0), "aria-label": "Progress" }),
      ),
    ),
  );
}

function findings({ findings: found, env_steps, sensors }) {
  const item = ({ code, level, message }) =>
    h(
      `li.finding.${level}`,
      h("header", h("b", level === "warning" ? "Warning" : "Note"), h("h2", FINDINGS[code]), h("code", code)),
      h("p", message),
    );
  if (found.length) return h("ul.findings", { "aria-label": "Findings" }, found.map(item));
  if (!sensors.length)
    return h("p.sound", "Its metrics show no mistake. Train on to have the game examined.");
  const early = env_steps < EXAMINED_BY && ` Some take ${number(EXAMINED_BY)} steps to show.`;
  return h("p.sound", "No mistake has been found in the game.", early);
}

function charts(policy, curves, measure, changes) {
  const [keys, telling] = ranked(Object.keys(curves));
  const showsAll = state.open.has("charts");
  const draw = (key, tools) => chart(key, [{ label: policy, curves, colour: colour(0) }], changes, tools);
  const main = keys.includes(measure) ? measure : keys[0];
  const small = keys.slice(0, showsAll ? undefined : telling).filter((key) => key !== main);
  const more = { type: "button", "aria-expanded": `${showsAll}`, onclick: () => toggle("charts") };
  return h(
    "div.charts",
    main && draw(main, axisChoice()),
    small.map((key) => draw(key)),
    h("button.more", more, showsAll ? "Fewer charts" : "More charts"),
  );
}

function games({ games, paused, policies }, policy) {
  const stage = (game) =>
    game.throttled ? `waiting for ${paused ? "the pause to end" : "the learner"}` : game.stage;
  const row = (game) => [
    game.name,
    stage(game),
    game.realtime ? "realtime" : game.inference_mode,
    number(game.steps_per_second),
  ];
  const pace = policies.find((each) => each.policy === policy)?.bottleneck;
  return card(
    "Games",
    games.length ? pace && `The ${pace.part} sets the pace. ${pace.advice}` : "None is connected.",
    games.length > 0 && table(["Game", "Stage", "Mode", "#Steps/s"], games.slice(0, GAMES_SHOWN).map(row)),
    games.length > GAMES_SHOWN && h("p.lead", `And ${games.length - GAMES_SHOWN} more.`),
  );
}

function lessons(parameters, last) {
  const curricula = Object.entries(parameters).filter(([, each]) => each.lessons);
  const course = ([name, { lessons }]) => {
    const item = (lesson, at) => {
      const {
        name: title,
        until,
        reset: _,
        ...value
      } = typeof lesson === "number" ? { value: lesson } : lesson;
      const measure = ["reward", "progress", "elo"].find((key) => until?.[key] != null);
      return h(
        "li",
        { "aria-current": at === (last[`lesson/${name}`] ?? 0) && "step" },
        h("b", title ? `${title}: ` : "", setting(value.value ?? value)),
        measure && h("small", `until ${measure} ${until[measure]}`),
      );
    };
    return [h("h3", name), h("ol.lessons", lessons.map(item))];
  };
  return (
    curricula.length > 0 &&
    card("Lessons", "The game grows harder as the agent passes each.", curricula.map(course))
  );
}
