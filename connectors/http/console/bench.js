// The workbench: type an utterance, see its parse, and correct it.

import { get, learn, parse } from "./api.js";
import { $, el, latestOnly, slice, toast } from "./dom.js";
import { Draft } from "./draft.js";
import { drawReading } from "./reading.js";

const ITEM = /[^\s(),]+\((?:"(?:[^"\\]|\\.)*"|[^()"])*\)|[^\s,]+/g;
const parseLatest = latestOnly((request) => request && parse(request));

let labels = { intents: [], slots: [] };
let nbest; // of a kept request or an example that was opened here
let held; // the example that a correction would replace
let shown = null; // the last parse, and the draft made from it
let selected = null;

export async function refreshLabels() {
  labels = await get("labels");
  const options = (names) => names.toSorted().map((value) => el("option", { value }));
  $("intent-names").replaceChildren(...options(labels.intents));
  $("slot-names").replaceChildren(...options(labels.slots));
}

export function openRequest(request) {
  load(request);
  return show(heard());
}

export async function openExample(example) {
  load(example);
  held = example;
  await show(heard(), { text: $("text").value, ...example });
}

function load(utterance) {
  nbest = utterance.nbest;
  held = undefined;
  $("text").value = utterance.text ?? nbest[0]?.text ?? "";
  $("context").value = (utterance.context ?? []).join(" ");
}

const context = () => $("context").value.match(ITEM) ?? undefined;

function heard() {
  if (nbest) return { nbest, context: context() };
  return $("text").value.trim() ? { text: $("text").value, context: context() } : null;
}

async function show(request, example) {
  shown = null; // Until the answer comes, the draft is of other words, and must not be taught.
  const result = await parseLatest(request);
  if (request && !result) return;
  $("reading").hidden = !request;
  $("welcome").hidden = Boolean(request);
  if (!request) return;
  const hasSlots = labels.slots.length + result.slots.length > 0;
  shown = { result, nbest, draft: example ? new Draft(example) : Draft.of(result, hasSlots) };
  if (request.nbest) $("transcript").value = shown.draft.text;
  $("intent").value = "";
  select(null);
  drawReading(shown, edit);
}

const edit = (change) => (event) => {
  event.preventDefault();
  if (!shown) return;
  change(shown.draft);
  drawReading(shown, edit);
};

function select(span) {
  selected = shown && span;
  $("marker").hidden = !selected;
  $("marking-hint").hidden = Boolean(selected);
  if (selected) $("selected").textContent = slice(shown.draft.text, span.start, span.end);
}

// A drag may begin or end outside the sentence, so only the part inside it counts.
function selectionInSentence() {
  const selection = getSelection();
  if (selection.isCollapsed || !selection.containsNode($("sentence"), true)) return null;
  const range = selection.getRangeAt(0);
  const textUpTo = (node, offset) => {
    const lead = document.createRange();
    lead.selectNodeContents($("sentence"));
    if (lead.comparePoint(node, offset) <= 0) lead.setEnd(node, offset);
    return lead.toString();
  };
  const before = textUpTo(range.startContainer, range.startOffset);
  return Draft.span(before, textUpTo(range.endContainer, range.endOffset).slice(before.length));
}

async function teach() {
  if (!shown || shown.draft.isEmpty) return;
  const [replaced, request] = [held, heard()];
  const example = { ...shown.draft.message, nbest, context: context(), id: replaced?.id };
  const correction = shown;
  shown = null; // A double click must not teach it twice.
  const { id, version } = await learn(example).catch((error) => {
    shown ??= correction;
    throw error;
  });
  const undo = async () => {
    await learn(replaced ? { ...replaced, kind: "example" } : { retract: id });
    if (held?.id === id) held = replaced;
    await show(heard());
  };
  toast(`Learnt. In effect from version ${version.toLocaleString("en")}.`, { undo });
  if (JSON.stringify(request) !== JSON.stringify(heard())) return;
  held = { ...example, id };
  await show(request);
}

$("text").oninput = () => {
  nbest = held = undefined;
  return show(heard());
};
$("context").onchange = () => {
  held = undefined;
  return show(heard());
};
$("transcript").oninput = () => show({ text: $("transcript").value, context: context() });

// Selecting in the text box does the same, for those who use no mouse.
$("text").onselect = () => {
  const { value, selectionStart: start, selectionEnd: end } = $("text");
  if (value === shown?.draft.text) select(Draft.span(value.slice(0, start), value.slice(start, end)));
};
document.onselectionchange = () => {
  const span = selectionInSentence();
  if (span) select(span);
};
$("marker").onsubmit = edit((draft) => {
  const slot = $("slot-name").value.trim();
  if (slot) draft.mark(slot, selected);
  $("slot-name").value = "";
  select(null);
});
$("act-adder").onsubmit = edit((draft) => {
  draft.setAct($("act").value.trim(), true);
  $("act").value = "";
});
$("intent").oninput = edit((draft) => draft.chooseIntent($("intent").value.trim()));
$("out-of-scope").onclick = edit((draft) => draft.toggleOutOfScope());
$("teach").onclick = teach;
$("bench").onkeydown = (event) => {
  if (event.key === "Escape") select(null);
  if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) teach();
};
