// The review lists: doubtful requests, held examples and rejected messages.

import { get, learn, post } from "./api.js";
import { openExample, openRequest } from "./bench.js";
import { $, ago, el, highlighted, latestOnly, percent, span, toast } from "./dom.js";

const PAGE = 50;
const MOST = 1000;
const LISTS = {
  queue: {
    draw: doubt,
    empty: "Nothing to review. Requests appear here if Sluice runs with --keep-requests.",
  },
  examples: { draw: example, empty: "No example matches." },
  rejections: { draw: rejection, empty: "No message has been rejected." },
};
const tabs = document.querySelectorAll("[role=tab]");
const getLatest = latestOnly(get);

let current = "queue";
let limit = PAGE;
let drawn;

export async function refreshList() {
  const entries = await getLatest(current, { limit, q: $("search").value.trim() });
  const signature = JSON.stringify([current, entries]);
  if (!entries || signature === drawn) return;
  drawn = signature;
  const { draw, empty } = LISTS[current];
  const rows = entries.length ? entries.map(draw) : [el("li", { className: "empty" }, empty)];
  $("entries").replaceChildren(...rows);
  $("more").hidden = entries.length < limit || limit >= MOST;
}

export function openList(name) {
  [current, limit] = [name, PAGE];
  for (const tab of tabs) tab.ariaSelected = tab.dataset.list === name;
  $("search").hidden = name !== "examples";
  return refreshList();
}

// New traffic must not move a row from under the pointer or the keyboard.
export const isInUse = () => $("entries").matches(":hover, :has(:focus-visible)");

const wordsOf = ({ text, nbest }) => text ?? nbest[0]?.text ?? "";

function row(onclick, words, details, action) {
  const lines = [el("bdi", {}, ...words), span("details", ...details)];
  return el("li", {}, el("button", { className: "entry", onclick }, ...lines), action);
}

function doubt({ request, certainty, count }) {
  const dismiss = async () => {
    await post("queue/dismiss", request);
    await refreshList();
  };
  const details = [
    span(certainty < 0.5 ? "pill warn" : "pill plain", `${percent(certainty)} sure`),
    span("", count === 1 ? "once" : `${count.toLocaleString("en")} times`),
    request.nbest && span("", `${request.nbest.length}-best list`),
    request.context && span("code", request.context.join(" ")),
  ];
  const action = el("button", { onclick: dismiss }, "Dismiss");
  return row(() => openRequest(request), [wordsOf(request)], details, action);
}

function example(held) {
  const retract = async () => {
    await learn({ retract: held.id });
    toast(`Retracted “${wordsOf(held)}”.`, { undo: () => learn({ ...held, kind: "example" }) });
  };
  const intent = held.out_of_scope ? "no intent fits" : held.intent;
  const details = [
    intent && span("pill plain", intent),
    held.pin && span("pill", "pinned"),
    held.acts && span("code", held.acts.join(" ")),
    span("", held.id),
  ];
  const action = el("button", { className: "danger", onclick: retract }, "Retract");
  return row(() => openExample(held), highlighted(wordsOf(held), held.slots), details, action);
}

function rejection({ time, place, field, reason, raw }) {
  return el(
    "li",
    { className: "rejection" },
    el("p", {}, el("strong", {}, field), `: ${reason}`),
    raw && el("pre", {}, raw),
    span("details", span("", place), span("", ago(time))),
  );
}

for (const tab of tabs) tab.onclick = () => openList(tab.dataset.list);
$("search").oninput = () => openList("examples");
$("more").onclick = () => {
  limit += PAGE;
  return refreshList();
};
