"""Sluice and its peers behind one interface, so that the same code times them all.

Each `with_*` module runs in its engine's own environment, started by `worker`, and has:

    train(rows, folder)      learn Sluice examples, given as plain data, and save a model
    load(folder) -> parse    `parse(request)` is the call that is timed
    frame(answer)            what `parse` returned, as an intent and (slot, start, end) spans

Sluice has no `train` here, because `sluice learn` itself is what is measured.
"""
