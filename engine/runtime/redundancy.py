"""Leaving out of the journal what an edit only repeats, as when a gazetteer is sent each night."""

from collections.abc import Iterable, Iterator

from sluice.engine.schema.messages import SettingsChange, Skipped, ValueChange
from sluice.engine.storage.changelog import body_of, read_values, reversals_of
from sluice.state.journal import Journal

Form = tuple[str, str, str]  # a category, a value, and one way to say it
Done = set[Form | tuple[str, str]]  # the forms that were added, and the values that were removed

_MANY_VALUES = 1000  # from which a list is worth comparing with all that is held


def news_in(
    edit: ValueChange | SettingsChange, journal: Journal
) -> ValueChange | SettingsChange | None:
    """What it would change, if anything."""
    earlier = journal.last_edit_like(body_of(edit))
    if earlier and not any(journal.last_edit_with(key, earlier) for key in reversals_of(edit)):
        return None
    if isinstance(edit, SettingsChange) or edit.remove_values:
        return edit
    if sum(map(len, edit.values.values())) < _MANY_VALUES:
        return edit
    known: dict[str, dict[str, tuple[str, ...]]] = {category: {} for category in edit.values}
    for _, origin, body in journal.edits():
        held = read_values(body)
        for category, values in known.items():
            for value in held.remove_values.get(category, ()):
                values.pop(value, None)
            if origin is None:  # A dataset's may yet be pruned.
                values.update(held.values.get(category, {}))
    news = {
        category: {
            value: forms for value, forms in values.items() if known[category].get(value) != forms
        }
        for category, values in edit.values.items()
    }
    news = {category: values for category, values in news.items() if values}
    return ValueChange(news) if news else None


def done_by(edits: Iterable[str]) -> Done:
    done: Done = set()
    for change in map(read_values, edits):
        done.update(forms_in(change))
        done.update((c, value) for c, values in change.remove_values.items() for value in values)
    return done


def without(change: ValueChange, done: Done) -> ValueChange | Skipped:
    if not done:
        return change
    new = {form[:2] for form in forms_in(change) if form not in done}
    added = {
        category: kept
        for category, values in change.values.items()
        if (kept := {value: forms for value, forms in values.items() if (category, value) in new})
    }
    removed = {
        category: left
        for category, values in change.remove_values.items()
        if (left := tuple(value for value in values if (category, value) not in done))
    }
    return ValueChange(added, removed) if added or removed else Skipped()


def forms_in(change: ValueChange) -> Iterator[Form]:
    for category, values in change.values.items():
        for value, forms in values.items():
            yield from ((category, value, form) for form in forms or (value,))


def change_of(forms: Iterable[Form]) -> ValueChange:
    values: dict[str, dict[str, tuple[str, ...]]] = {}
    for category, value, form in forms:
        known = values.setdefault(category, {})
        known[value] = (*known.get(value, ()), form)
    return ValueChange(values)
