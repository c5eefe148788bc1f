// <line-chart>, around uPlot. Its `spec` is {title, axis, stepped, lines: [{label, x, y, colour}], marks}.

import { choice, h } from "./dom.js";
import { choose, route } from "./store.js";
import { compact, duration, metric, number } from "./words.js";

const COLOURS = 8; // --line-0 and on, in style.css
const TIME_TICKS = [0.1, 0.2, 0.5, 1, 2, 5, 10, 15, 30].concat(
  [2, 5, 10, 20, 30].map((minutes) => minutes * 60),
);
TIME_TICKS.push(...[1, 2, 3, 6, 12, 24, 48, 120, 240, 1200].map((hours) => hours * 3600));

export const colour = (index) => `var(--line-${index % COLOURS})`;
export const axis = () => (route().get("x") === "seconds" ? "seconds" : "env_steps");

export function axisChoice() {
  const options = Object.entries({ env_steps: "Steps", seconds: "Time" });
  return choice("Horizontal axis", options, axis(), (x) => choose({ x }));
}

/** `sources` are {label, curves, colour}, and `changes` are {env_steps, label, curves}. */
export function chart(key, sources, changes, tools) {
  const [title, sentence] = metric(key);
  const lines = sources.map(({ curves, ...line }) => ({ ...line, x: curves[axis()], y: curves[key] ?? [] }));
  const marks = changes.map(({ env_steps, label, curves }) => {
    const at = curves.env_steps.findIndex((steps) => steps >= env_steps);
    const x = curves[axis()].at(at); // the end, until an update has followed it
    return { label, x: at > 0 && axis() === "env_steps" ? env_steps : x };
  });
  const stepped = /^(lesson\/|learning_team$)/.test(key);
  const spec = { title, axis: axis(), stepped, lines, marks, labelled: Boolean(tools) };
  return h(
    `figure.card${tools ? ".main" : ""}`,
    { key },
    h("figcaption", h("div", h("h2", title), h("p.lead", sentence)), tools),
    h("line-chart", { spec, tabindex: 0, role: "img" }),
  );
}

class LineChart extends HTMLElement {
  #spec;
  #plot;
  #form;
  #zoomed = false;
  #readout = h("div.readout");
  #observer = new ResizeObserver(() => this.#plot?.setSize(this.#size));

  set spec(spec) {
    this.#spec = spec;
    if (this.isConnected) this.#show();
  }

  connectedCallback() {
    this.#observer.observe(this);
    this.onkeydown = (event) => this.#move({ ArrowLeft: -1, ArrowRight: 1 }[event.key]);
    this.onblur = () => this.#plot.setCursor({ left: -10, top: -10 });
    this.ondblclick = () => {
      this.#zoomed = false;
    };
    this.#show();
  }

  disconnectedCallback() {
    this.#observer.disconnect();
    this.#plot.destroy();
    this.#plot = this.#form = null;
  }

  get #size() {
    return { width: this.clientWidth, height: this.clientHeight };
  }

  /** A canvas knows no CSS variables. */
  #resolve(colour) {
    this.#readout.style.outlineColor = colour;
    return getComputedStyle(this.#readout).outlineColor;
  }

  #show() {
    const { title, axis, lines, marks } = this.#spec;
    if (!this.#readout.isConnected) this.append(this.#readout);
    const form = JSON.stringify([
      axis,
      this.#resolve("var(--soft)"),
      lines.map((each) => [each.label, each.colour]),
    ]);
    const extent = JSON.stringify([marks, lines.map(({ x, y }) => [x.length, x.at(-1), y.at(-1)])]);
    if (form === this.#form && extent === this.extent) return;
    const data = uPlot.join(lines.map(({ x, y }) => [x, y]));
    if (form === this.#form) {
      this.#plot.setData(data, !this.#zoomed);
    } else {
      this.#plot?.destroy();
      this.#plot = new uPlot(this.#options(), data, this);
      this.#zoomed = false;
    }
    [this.#form, this.extent] = [form, extent];
    const ends = lines.map(
      ({ label, y }) => `${label} from ${number(y.find(isKnown))} to ${number(y.findLast(isKnown))}`,
    );
    const changes = marks.map(({ label }) => `changed: ${label}`);
    this.ariaLabel = `${title}: ${[...ends, ...changes].join("; ")}`;
  }

  #options() {
    const { axis, lines, stepped } = this.#spec;
    const [soft, rule] = ["var(--soft)", "var(--rule)"].map((each) => this.#resolve(each));
    const font = `11px ${getComputedStyle(this).fontFamily}`;
    const ruler = (format) => ({
      stroke: soft,
      font,
      ticks: { show: false },
      values: (_, at) => at.map(format),
    });
    const across = axis === "seconds" ? { ...ruler(duration), incrs: TIME_TICKS } : ruler(compact);
    const series = lines.map(({ colour }) => {
      const stroke = this.#resolve(colour);
      const fill = lines.length === 1 ? stroke.replace(")", ", 0.08)") : null;
      const points = { show: (plot, at) => plot.data[at].filter(Number.isFinite).length === 1 };
      const paths = stepped ? uPlot.paths.stepped({ align: 1 }) : uPlot.paths.linear();
      return {
        stroke,
        fill,
        fillTo: (plot) => plot.scales.y.min,
        width: 1.75,
        spanGaps: true,
        points,
        paths,
      };
    });
    return {
      ...this.#size,
      series: [{}, ...series],
      padding: [10, 14, 0, 0],
      legend: { show: false },
      scales: { x: { time: false } },
      cursor: { y: false, points: { show: lines.length === 1 ? undefined : false } },
      axes: [
        { ...across, size: 24, space: this.#spec.labelled ? 70 : 44, grid: { show: false } },
        {
          ...ruler(compact),
          size: 52,
          grid: { stroke: rule, width: 1 },
          ...(stepped && { incrs: [1, 2, 5, 10] }),
        },
      ],
      hooks: {
        draw: [(plot) => this.#drawMarks(plot, soft)],
        setCursor: [(plot) => this.#read(plot)],
        setSelect: [() => (this.#zoomed = true)],
      },
    };
  }

  #drawMarks(plot, stroke) {
    const { ctx, bbox } = plot;
    const unit = devicePixelRatio;
    ctx.save();
    Object.assign(ctx, { strokeStyle: stroke, fillStyle: stroke, lineWidth: unit, textBaseline: "bottom" });
    ctx.setLineDash([3 * unit, 3 * unit]);
    this.#spec.marks.forEach(({ x, label }, index) => {
      if (x < plot.scales.x.min || x > plot.scales.x.max) return;
      const left = Math.round(plot.valToPos(x, "x", true)) + 0.5;
      ctx.stroke(new Path2D(`M${left} ${bbox.top}v${bbox.height}`));
      const side = left > bbox.left + bbox.width * 0.75 ? -1 : 1;
      const top = bbox.top + bbox.height - (6 + 15 * (index % 6)) * unit;
      ctx.textAlign = side < 0 ? "right" : "left";
      if (this.#spec.labelled) ctx.fillText(label, left + 6 * unit * side, top);
    });
    ctx.restore();
  }

  #read(plot) {
    const { idx, left } = plot.cursor;
    const { axis, lines } = this.#spec;
    this.#readout.classList.toggle("shown", idx != null);
    if (idx == null) return;
    const at = plot.data[0][idx];
    const rows = lines.map(({ label, colour, x, y }) => {
      const value = at > x.at(-1) ? null : y[x.findLastIndex((each) => each <= at)];
      return h(
        "div",
        h("i.dot", { style: `color: ${colour}` }),
        h("b", number(value, 4)),
        lines.length > 1 && label,
      );
    });
    this.#readout.replaceChildren(axis === "seconds" ? duration(at) : `step ${number(at)}`, ...rows);
    const offset = plot.over.offsetLeft + left;
    const isLate = offset > this.clientWidth / 2;
    this.#readout.style.translate = isLate ? `calc(${offset - 12}px - 100%)` : `${offset + 12}px`;
  }

  #move(direction) {
    if (!direction) return;
    const width = this.#plot.over.clientWidth;
    const from = this.#plot.cursor.left < 0 ? width : this.#plot.cursor.left;
    this.#plot.setCursor({ left: Math.min(Math.max(from + (direction * width) / 40, 1), width), top: 1 });
  }
}

const isKnown = (value) => value != null;

customElements.define("line-chart", LineChart);
