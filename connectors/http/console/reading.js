// Draws one parse, with the draft's labels over it.

import { $, bar, counted, el, highlighted, inColourOf, percent, span } from "./dom.js";

const ACTS_SHOWN = 4;

// `edit` wraps a change to the draft into an event handler.
export function drawReading({ result, draft, nbest }, edit) {
  $("sentence").replaceChildren(...highlighted(draft.text, draft.slots));
  $("heard").hidden = !nbest;
  $("hypotheses").replaceChildren(...(nbest ?? []).map(hypothesis));
  $("abstains").hidden = result.intent !== null || !result.intents.length;
  $("out-of-scope").ariaPressed = Boolean(draft.out_of_scope);

  const intents = withChosen(result.intents.map(({ name, p }) => [name, p]), [draft.intent]);
  fill("intents", intents, ([name, p]) =>
    choice(name, p, name === draft.intent, edit(() => draft.chooseIntent(name))),
  );
  fill("slots", draft.slots ?? [], (slot) => slotRow(slot, draft, edit(() => draft.unmark(slot))));
  const likely = result.acts.slice(0, ACTS_SHOWN).map(({ act, p }) => [act, p]);
  fill("acts", withChosen(likely, draft.acts ?? []), ([act, p]) => {
    const holds = Boolean(draft.acts?.includes(act));
    return choice(act, p, holds, edit(() => draft.setAct(act, !holds)));
  });

  $("teach").disabled = draft.isEmpty;
  $("correction").textContent = draft.isEmpty ? "Choose an intent, or mark a slot." : summary(draft);
}

function withChosen(scored, chosen) {
  const isNew = (name) => name && !scored.some(([other]) => other === name);
  return [...scored, ...chosen.filter(isNew).map((name) => [name])];
}

function fill(id, entries, draw) {
  $(id).replaceChildren(...(entries.length ? entries.map(draw) : [span("quiet none", "None")]));
}

const chance = (p) => span("chance", p === undefined ? "" : percent(p));

function hypothesis({ text, p }) {
  return el("li", {}, span("name", text || "(silence)"), chance(p));
}

function choice(name, p, isChosen, onclick) {
  const properties = { className: "choice", ariaPressed: isChosen, title: name, onclick };
  return el("button", properties, span("name", name), bar(p ?? 0), chance(p));
}

function slotRow(slot, draft, onclick) {
  const others = (slot.alternatives ?? []).map(
    ({ value, p }) => `${value ?? "not said"} ${percent(p)}`,
  );
  const remove = { className: "icon teaching", ariaLabel: `Remove ${slot.slot}`, onclick };
  return el(
    "li",
    { title: others.length ? `Or: ${others.join(", ")}` : "" },
    inColourOf(slot.slot, span("tag", slot.slot)),
    span("name", draft.slotValue(slot)),
    chance(slot.p),
    el("button", remove, "×"),
  );
}

function summary({ intent, out_of_scope, slots, acts }) {
  const labels = [
    out_of_scope ? "no intent" : intent,
    slots && counted(slots.length, "slot"),
    acts && counted(acts.length, "act"),
  ];
  return `Pins these words to ${labels.filter(Boolean).join(", ")}.`;
}
