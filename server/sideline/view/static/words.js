// Numbers, states and metrics, in words for someone who makes games.

export const SCORE = "episode_return_mean";

// Made once, since each takes as long as a hundred numbers.
const style = (options) => new Intl.NumberFormat("en", options).format;
const WHOLE = style({ maximumFractionDigits: 0 });
const SHORT = style({ notation: "compact", maximumSignificantDigits: 4 });
const DIGITS = Object.fromEntries(
  [2, 3, 4].map((count) => [count, style({ maximumSignificantDigits: count })]),
);
const MOMENT = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "short" });

export function number(value, digits = 3) {
  if (value == null) return "–";
  if (value && (Math.abs(value) < 1e-4 || Math.abs(value) >= 1e12)) return value.toExponential(digits - 2);
  return Math.abs(value) >= 1000 ? WHOLE(value) : DIGITS[digits](value);
}

export const compact = (value) => (Math.abs(value) < 1000 ? number(value, 4) : SHORT(value));

export function duration(seconds) {
  if (seconds == null) return "–";
  if (seconds < 90) return `${number(seconds, 2)} s`;
  if (seconds < 5400) return `${number(seconds / 60, 2)} min`;
  return seconds < 172_800 ? `${number(seconds / 3600, 2)} h` : `${number(seconds / 86_400, 2)} days`;
}

export const moment = (seconds) => MOMENT.format(seconds * 1000);

/** A parameter or a setting, as the config has it. */
export function setting(value) {
  if (value?.uniform) return value.uniform.join(" to ");
  if (value?.end != null)
    return value.start === value.end ? `${value.end}` : `${value.start} to ${value.end}`;
  if (typeof value !== "object" || !value) return `${value ?? "none"}`;
  if (Array.isArray(value)) return `[${value.map(setting).join(", ")}]`;
  const given = Object.entries(value).filter(([, each]) => each !== null);
  return `{${given.map(([key, each]) => `${key}: ${setting(each)}`).join(", ")}}`;
}

export function stateOf(run) {
  if (run.state !== "live") return run.state;
  if (run.status?.paused) return "paused";
  return run.status?.games.length === 0 && run.status.policies.every((each) => each.algo !== "bc")
    ? "waiting"
    : "live";
}

export const STATES = {
  live: "Training",
  waiting: "Waiting",
  paused: "Paused",
  finished: "Finished",
  stopped: "Stopped",
  ended: "Ended",
  killed: "Killed",
  failed: "Failed",
  unreadable: "Unreadable",
};

/** A headline while it trains, one for afterwards, and what it rests on. */
export const TRENDS = {
  early: ["Too early to tell", "Too short to tell", "needs a few more updates, with episodes that end"],
  rising: ["It is learning", "It was still learning", "has kept rising"],
  level: ["It has levelled off", "It learned, and levelled off", "rose at first, but no further of late"],
  fallen: [
    "It has fallen back",
    "It fell back",
    "is well below its best, so an earlier checkpoint plays better",
  ],
  flat: ["It is not learning yet", "It did not learn", "is where it began, give or take luck"],
};

export const FINDINGS = {
  no_reward: "Good play earns no more than bad",
  no_endings: "Episodes do not end",
  constant_observation: "Something that it sees never changes",
  drifting_observation: "A number drifts through the run",
  unscaled_observation: "A sensor is on the wrong scale",
  reward_outlier: "One reward dwarfs the others",
  action_ignored: "An action does nothing",
  time_limit_as_ending: "A time limit counts as a win or a loss",
  rewarded_for_quitting: "Ending early pays",
  stopped_exploring: "It has stopped trying",
  collapsed: "It has lost its skill",
};

const METRICS = {
  [SCORE]: ["Return", "The reward that an episode earns, averaged over the latest ones. Higher is better."],
  elo: ["Elo", "How it fares against its earlier selves. In self-play, watch this rather than the return."],
  evaluation_return_mean: [
    "Evaluation return",
    "The return of episodes that are played but not learned from.",
  ],
  episode_length_mean: [
    "Episode length",
    "Steps in an episode. Whether longer is better depends on your game.",
  ],
  entropy: ["Randomness", "How much it still tries out. It should fall slowly, as the agent grows sure."],
  continuous_entropy: ["Randomness of amounts", "How much it varies its continuous actions."],
  discrete_entropy: ["Randomness of choices", "How much it varies its discrete actions."],
  epsilon: ["Random actions", "The share of actions that it picks at random, to explore."],
  value_mean: ["Expected reward", "What it expects to earn from here on. It should follow the return."],
  cloning_agreement: ["Agreement", "How often it chooses as your recordings do."],
  cloning_loss: ["Imitation error", "How far it plays from your recordings. Lower is closer."],
  learning_rate: ["Learning rate", "How far each update moves. Too high is unsteady, and too low is slow."],
  value_loss: [
    "Surprise",
    "How wrong its expectations are. It often rises while the agent finds new rewards.",
  ],
  policy_loss: ["Policy loss", "What an update tries to lower. It is noisy, and says little about progress."],
  kl: ["Change per update", "How much an update changes its play. Spikes suggest a lower learning rate."],
  lag: ["Lag", "How many updates old its steps are when it learns from them."],
  dropped: ["Dropped steps", "Steps that were played but could not be used, as in a fast realtime game."],
  episodes: ["Episodes", "How many have ended since the server started."],
  batch_steps: ["Batch", "How many new steps each update learns from."],
  update_seconds: ["Update time", "The seconds that each update takes."],
  skipped_gradients: ["Skipped updates", "Those whose numbers were not finite. It should stay at 0."],
  ratio_error: ["Staleness", "How differently it would play the steps that it learns from."],
  snapshots: ["Opponents", "How many of its earlier selves it can be matched with."],
  learning_team: ["Learning team", "Which team's turn it is to learn."],
};

/** A metric's title, and a sentence on how to read it. */
export function metric(key) {
  if (Object.hasOwn(METRICS, key)) return METRICS[key];
  const name = key.slice(key.indexOf("/") + 1);
  if (key.startsWith("lesson/"))
    return [`Lesson of ${name}`, "How far the curriculum has come, from lesson 0."];
  if (key.startsWith("game/")) return [name, "A stat that your game reports."];
  return [
    key.replaceAll("_", " "),
    "A figure of the algorithm's own. The manual's page on algorithms has it.",
  ];
}

/** The metrics worth a chart, the telling ones first, and how many of them to show unasked. */
export function ranked(keys) {
  const known = Object.keys(METRICS);
  const last = known.indexOf("learning_rate");
  const rank = (key) => (/^(lesson|game)\//.test(key) ? 2.5 : known.includes(key) ? known.indexOf(key) : 99);
  const sorted = keys.filter((key) => !["iteration", "env_steps", "seconds"].includes(key));
  sorted.sort((one, other) => rank(one) - rank(other));
  return [sorted, Math.min(sorted.filter((key) => rank(key) <= last).length, 10)];
}
