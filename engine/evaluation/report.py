"""The figures of an evaluation. A section is None if no scored example has its kind of label."""

import msgspec


class LabelScore(msgspec.Struct, frozen=True):
    precision: float
    recall: float
    f1: float
    support: int  # times that the label is in the examples
    predicted: int  # times that it is in the results


class Accuracy(msgspec.Struct, frozen=True):
    accuracy: float
    examples: int


class Section(Accuracy, frozen=True):
    """Intents, slots or items. `accuracy` is the share of examples with all of them right."""

    precision: float
    recall: float
    f1: float
    macro_f1: float  # the mean over the labels that the examples hold
    calibration_error: float | None
    labels: dict[str, LabelScore]


class Abstention(msgspec.Struct, frozen=True):
    in_scope: int
    answered: float | None  # the share of those not abstained on
    out_of_scope: int
    abstained: float | None  # the share of those abstained on


class Decided(msgspec.Struct, frozen=True):
    """What a user gets: to abstain is wrong on an in-scope example, and right on any other."""

    intents: Accuracy
    frames: Accuracy | None


class Report(msgspec.Struct, frozen=True):
    examples: int
    frames: Accuracy | None
    intents: Section | None
    slots: Section | None
    items: Section | None
    abstention: Abstention | None
    decided: Decided | None

    def headlines(self) -> dict[str, float]:
        """One figure for each kind of label that was scored, and then the decided ones."""
        figures = {}
        if self.intents:
            figures["intent accuracy"] = self.intents.accuracy
        if self.slots:
            figures["slot F1"] = self.slots.f1
        if self.frames:
            figures["frame accuracy"] = self.frames.accuracy
        if self.items:
            figures["item F1"] = self.items.f1
        if self.decided:
            figures["decided intent accuracy"] = self.decided.intents.accuracy
            if self.decided.frames:
                figures["decided frame accuracy"] = self.decided.frames.accuracy
        return figures


class NoisyReport(msgspec.Struct, frozen=True):
    """The report of all the examples under one kind of noise."""

    changed: int  # the examples that the noise found something to change in
    report: Report


class CurvePoint(msgspec.Struct, frozen=True):
    learnt: int
    scores: dict[str, float]  # `Report.headlines`
