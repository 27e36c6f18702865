// Building the page. Strings only ever become text nodes, so users' words cannot become markup.

const HUES = [190, 28, 275, 135, 340, 222, 52];
const TOAST_MILLISECONDS = 10_000;
const slotsSeen = [];
let toastTimer;

export const $ = (id) => document.getElementById(id);

export function el(tag, properties, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children.filter((child) => child != null && child !== false));
  return element;
}

export const span = (className, ...children) => el("span", { className }, ...children);

export const percent = (p) => `${Math.round(100 * p)}%`;

export const counted = (count, noun) =>
  `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;

export function ago(time) {
  const seconds = Math.max(0, Date.now() / 1000 - time);
  const units = [[86400, "d"], [3600, "h"], [60, "min"]];
  const [size, unit] = units.find(([size]) => seconds >= size) ?? [1, "s"];
  return `${Math.floor(seconds / size)} ${unit} ago`;
}

export function inColourOf(slot, element) {
  if (!slotsSeen.includes(slot)) slotsSeen.push(slot);
  element.style.setProperty("--hue", HUES[slotsSeen.indexOf(slot) % HUES.length]);
  return element;
}

export function bar(p) {
  const element = span("bar");
  element.style.setProperty("--p", p);
  return element;
}

// Spans count code points, where a JavaScript string counts an emoji as two.
export const length = (text) => [...text].length;
export const slice = (text, start, end) => [...text].slice(start, end).join("");

// A slot's name is drawn by the style sheet, so it never gets into a selection of the words.
export function highlighted(text, slots = []) {
  const spans = slots.filter((slot) => slot.start != null).sort((a, b) => a.start - b.start);
  const pieces = [];
  let at = 0;
  for (const { slot, start, end } of spans) {
    if (start < at) continue;
    const mark = el("mark", { title: slot }, slice(text, start, end));
    pieces.push(slice(text, at, start), inColourOf(slot, mark));
    at = end;
  }
  return [...pieces, slice(text, at)];
}

export function toast(text, { undo, isFault = false } = {}) {
  const box = $("toast");
  const onclick = () => {
    box.hidden = true;
    return undo();
  };
  box.replaceChildren(span("", text), ...(undo ? [el("button", { onclick }, "Undo")] : []));
  box.className = isFault ? "fault" : "";
  box.hidden = false;
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => (box.hidden = true), TOAST_MILLISECONDS);
}

// Wraps a call so that an answer that a later call has overtaken comes back as null.
export function latestOnly(call) {
  let latest = 0;
  return async (...args) => {
    const turn = ++latest;
    const answer = await call(...args);
    return turn === latest ? answer : null;
  };
}
