// Each refresh builds the page anew and lays it over the old one. No string is ever parsed as markup, so
// whatever a game has named stays text.

const SHAPES = new Set(["svg", "polyline", "rect", "title"]);

/** `h("p.note", {title}, ...children)`. Handlers, `style` and `spec` are properties; the rest attributes. */
export function h(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const node = SHAPES.has(tag)
    ? document.createElementNS("http://www.w3.org/2000/svg", tag)
    : document.createElement(tag);
  if (classes.length) node.classList.add(...classes);
  node.given = children[0]?.constructor === Object ? children.shift() : {};
  for (const name in node.given) give(node, name, node.given[name]);
  node.append(...children.flat(Infinity).filter((child) => child || child === 0));
  return node;
}

function give(node, name, value) {
  if (/^(on.*|style|spec|checked|selected)$/.test(name)) node[name] = value ?? null;
  else if (value === false || value == null) node.removeAttribute(name);
  else node.setAttribute(name, value === true ? "" : value);
}

/** Keeps the old elements where it can, and with them the focus, the selection and what is half typed. */
export function morph(old, fresh) {
  if (!fresh.given) {
    if (old.data !== fresh.data) old.data = fresh.data;
    return;
  }
  for (const name in { ...old.given, ...fresh.given }) {
    if (old.given?.[name] !== fresh.given[name] || name === "checked") give(old, name, fresh.given[name]);
  }
  old.given = fresh.given;
  old.classList.value = fresh.classList.value;
  if (fresh.given.spec) return; // a chart draws its own children
  const unused = [...old.childNodes];
  const pairs = [...fresh.childNodes].map((child) => {
    const at = unused.findIndex((each) => identity(each) === identity(child));
    return [at < 0 ? child : unused.splice(at, 1)[0], child];
  });
  for (const child of unused) child.remove();
  pairs.forEach(([kept, child], at) => {
    if (old.childNodes[at] !== kept) old.insertBefore(kept, old.childNodes[at] ?? null);
    if (kept !== child) morph(kept, child);
  });
}

const identity = (node) => `${node.nodeName} ${node.classList?.[0]} ${node.given?.key}`;

export const card = (title, lead, ...body) =>
  h("section.card", { key: title, "aria-label": title }, h("h2", title), lead && h("p.lead", lead), body);

/** A heading that starts with `#` is of a column of numbers. */
export function table(headings, rows) {
  const cell = (tag, content, at) => h(tag + (headings[at].startsWith("#") ? ".number" : ""), content);
  const head = headings.map((text, at) => cell("th", text.replace(/^#/, ""), at));
  const body = rows.map((row) => h("tr", row.map(cell.bind(null, "td"))));
  return h("div.scroll", h("table", h("thead", h("tr", head)), h("tbody", body)));
}

/** A row of buttons, of which one is pressed. `options` are pairs of a value and its label. */
export function choice(label, options, chosen, choose) {
  const button = ([value, text]) =>
    h(
      "button",
      { type: "button", "aria-pressed": `${value === chosen}`, onclick: () => choose(value) },
      text,
    );
  return h("div.choice", { role: "group", "aria-label": label, key: label }, options.map(button));
}

export function select(label, options, chosen, choose) {
  const option = ([value, text]) => h("option", { value, key: value, selected: value === chosen }, text);
  const onchange = (event) => choose(event.target.value);
  return h("select", { "aria-label": label, key: label, onchange }, options.map(option));
}

/** Hands over the fields by name, in place of loading another page. */
export const submitting = (act) => (event) => {
  event.preventDefault();
  act(Object.fromEntries(new FormData(event.target)), event.target);
};
