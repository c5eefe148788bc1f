// What the agent sees: each sensor's range, its latest picture, and how much the policy relies on it.

import { card, h, table } from "./dom.js";
import { state, toggle } from "./store.js";
import { number } from "./words.js";

const NUMBERS_SHOWN = 256;

export function sensorsCard(sensors) {
  const lead = "What the agent has seen. Each bar is the range of one number, and a red dash never changed.";
  return sensors.length > 0 && card("Sensors", lead, h("div.sensors", sensors.map(sensor)));
}

function sensor({ name, kind, shape, low, high, reliance, picture }, _, all) {
  const ranges = low.map((each, at) => [each, high[at]]).filter((range) => !range.includes(null));
  const least = ranges.reduce((end, [low]) => Math.min(end, low), Infinity);
  const most = ranges.reduce((end, [, high]) => Math.max(end, high), -Infinity);
  const shown = ranges.slice(0, NUMBERS_SHOWN);
  const place = (value) => 2 + (56 * (most - value)) / (most - least || 1);
  const bar = ([low, high], at) =>
    h(
      low === high ? "rect.constant" : "rect",
      { x: at + 0.15, width: 0.7, y: place(high) - 1, height: place(low) - place(high) + 2 },
      h("title", `Number ${at}: ${number(low)} to ${number(high)}`),
    );
  const bars = {
    viewBox: `0 0 ${Math.max(shown.length, 16)} 60`,
    preserveAspectRatio: "none",
    "aria-hidden": "true",
  };
  const isOpen = state.open.has(`sensor ${name}`);
  const opener = { type: "button", "aria-expanded": `${isOpen}`, onclick: () => toggle(`sensor ${name}`) };
  return h(
    "div.sensor",
    { key: name },
    h("h3", name),
    h(
      "p.lead",
      `${shape.join(" × ")} ${kind}`,
      ranges.length > 0 && `, from ${number(least)} to ${number(most)}`,
    ),
    picture
      ? h("img", { src: picture, alt: `The latest picture of ${name}` })
      : h("svg", bars, shown.map(bar)),
    reliance != null &&
      all.length > 1 &&
      h("label.lead", `Relied on: ${Math.round(reliance * 100)}%`, h("progress", { value: reliance })),
    shown.length > 1 &&
      h("button.more", opener, shown.length < ranges.length ? `The first ${shown.length}` : "Each number"),
    isOpen &&
      table(
        ["Number", "#Lowest", "#Highest"],
        shown.map((range, at) => [at, ...range.map((end) => number(end))]),
      ),
  );
}
