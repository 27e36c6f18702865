// The labels that "Teach this" would send: at first the model's answer, then the user's edits.

import { length, slice } from "./dom.js";

const DECISION = 0.5;

export class Draft {
  // A label that is undefined is unknown, and teaches nothing.
  constructor({ text, intent, out_of_scope, slots, acts }) {
    Object.assign(this, { text, intent, out_of_scope, slots, acts });
  }

  static of(result, modelHasSlots) {
    const acts = result.acts.filter(({ p }) => p >= DECISION).map(({ act }) => act);
    return new Draft({
      text: result.text,
      intent: result.intent?.name,
      slots: modelHasSlots ? result.slots : undefined,
      acts: acts.length ? acts : undefined,
    });
  }

  chooseIntent(name) {
    this.intent = name || undefined;
    this.out_of_scope = undefined;
  }

  toggleOutOfScope() {
    this.intent = undefined;
    this.out_of_scope = this.out_of_scope ? undefined : true;
  }

  mark(slot, { start, end }) {
    const overlaps = (other) => other.start < end && start < other.end;
    const others = (this.slots ?? []).filter((other) => !overlaps(other));
    this.slots = [...others, { slot, start, end }].sort((a, b) => a.start - b.start);
  }

  unmark(slot) {
    this.slots = this.slots.filter((other) => other !== slot);
  }

  setAct(act, holds) {
    const others = (this.acts ?? []).filter((other) => other !== act);
    this.acts = holds ? [...others, act] : others;
  }

  slotValue(slot) {
    return slot.value ?? slice(this.text, slot.start, slot.end);
  }

  // The span of `words`, which follow `before`, less any spaces at its ends.
  static span(before, words) {
    const start = length(before) + length(words) - length(words.trimStart());
    return words.trim() ? { start, end: start + length(words.trim()) } : null;
  }

  get isEmpty() {
    return !(this.intent || this.out_of_scope || this.slots?.length || this.acts);
  }

  get message() {
    const slots = this.slots?.map(({ slot, start, end, value }) => {
      const isSpelledOut = start != null && value === slice(this.text, start, end);
      return { slot, start, end, value: isSpelledOut ? undefined : value };
    });
    return { ...this, slots, pin: true };
  }
}
