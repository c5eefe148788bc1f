// Whatever acts on a run: steering it, and downloading its checkpoints.

import { card, h, select, submitting, table } from "./dom.js";
import { act, post, state, toggle, update } from "./store.js";
import { number, setting } from "./words.js";

const command = (run, name, body) =>
  act(name, async () => (await (await post("command", run.name, body)).json()).text);

/** It is never `disabled`, which would take the focus from someone at the keyboard. */
function button(label, task, onclick, attributes) {
  return h(
    "button",
    { type: "button", key: task, "aria-busy": `${state.busy.has(task)}`, onclick, ...attributes },
    label,
  );
}

export function buttons(run) {
  const { paused } = run.status;
  const asking = `stop ${run.name}`;
  const isAsking = state.open.has(asking);
  const stop = () => {
    toggle(asking);
    if (isAsking) command(run, "stop", { stop: {} });
  };
  return h(
    "div.row",
    button(paused ? "Go on" : "Pause", "pause", () =>
      command(run, "pause", { [paused ? "go_on" : "pause"]: {} }),
    ),
    button("Save", "save", () => command(run, "save", { save: {} })),
    button(isAsking ? "Yes, save and stop" : "Stop", "stop", stop, { "data-danger": isAsking }),
    isAsking && button("Cancel", "cancel", () => toggle(asking)),
  );
}

const concerns = (policy) => (change) => change.parameter !== null || change.policy === policy;
const stepOf = (change, policy) => (Object.hasOwn(change.env_steps, policy) ? change.env_steps[policy] : 0);
const inWords = (change) =>
  `${change.parameter ?? "learning rate"} → ${setting(change.value ?? change.configured)}`;

export function marks(changes, policy, curves) {
  return changes
    .filter(concerns(policy))
    .map((each) => ({ env_steps: stepOf(each, policy), label: inWords(each), curves }));
}

export function changesCard(run, { parameters, changes }, policy, seen) {
  const own = changes.filter(concerns(policy));
  if (!run.status && !own.length) return null;
  const field = (parameter, configured) => {
    const label = parameter ?? "Learning rate";
    const task = `set ${parameter}`;
    const changed = own.findLast((each) => each.parameter === parameter)?.value;
    const order = (value) =>
      parameter === null
        ? { set_learning_rate: { policy, value } }
        : { set_parameter: { name: parameter, value } };
    const onsubmit = submitting(({ value }, form) => {
      form.reset();
      command(run, task, order(Number(value)));
    });
    const input = {
      name: "value",
      type: "number",
      step: "any",
      required: true,
      placeholder: setting(changed ?? configured),
    };
    return h(
      "form.field",
      { key: `${policy} ${task}`, onsubmit },
      h("label", h("span", label), h("input", input)),
      button("Set", task, null, { type: "submit", "aria-label": `Set ${label}` }),
      changed != null &&
        button("Undo", "undo", () => command(run, task, order()), { "aria-label": `Undo ${label}` }),
    );
  };
  const rate = seen?.last.learning_rate;
  const trains = run.status?.policies.some((each) => each.policy === policy && each.state === "training");
  const fixed = Object.entries(run.status ? parameters : {}).filter(([, value]) => !value.lessons);
  return card(
    "Changes",
    run.status && "A change holds at once, is marked on the charts, and is kept if you resume the run.",
    trains && field(null, rate == null ? "" : Number(rate.toPrecision(3))),
    fixed.map(([name, value]) => field(name, value)),
    own.length > 0 &&
      table(
        ["Change", "#At step"],
        own.toReversed().map((each) => [inWords(each), number(stepOf(each, policy))]),
      ),
  );
}

export function checkpointsCard(run, checkpoints) {
  const { formats } = state.listing;
  const format = formats.find((each) => each === state.format) ?? formats[0];
  const pick = (format) => {
    localStorage.format = format;
    update({ format });
  };
  const row = ({ name, env_steps, episode_return_mean, best }) => {
    const task = `export ${run.name} ${name}`;
    const onclick = () => act(task, () => download(run, name, format));
    const label = { "aria-label": `Download step ${env_steps}` };
    return [
      [number(env_steps), best && h("span.tag", "best")],
      number(episode_return_mean, 4),
      button(state.busy.has(task) ? "Exporting…" : "Download", task, onclick, label),
    ];
  };
  if (!checkpoints.length) return card("Checkpoints", "None is saved yet.");
  return card(
    "Checkpoints",
    "A download is checked to play as its checkpoint does.",
    h(
      "div.field",
      h("span", "Format"),
      select(
        "Format",
        formats.map((each) => [each, each]),
        format,
        pick,
      ),
    ),
    table(["Step", "#Return", "#File"], checkpoints.map(row)),
  );
}

async function download(run, checkpoint, format) {
  const response = await post("export", run.name, { checkpoint, format });
  const [, name] = response.headers.get("Content-Disposition").match(/"(.*)"/);
  const href = URL.createObjectURL(await response.blob());
  h("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
  return `Exported ${name}. ${decodeURIComponent(response.headers.get("Sideline-Note"))}`;
}
