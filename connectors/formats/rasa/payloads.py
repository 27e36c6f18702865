"""Button payloads, such as `/pick@0.8{"seat": "12A"}`, which name an intent outright."""

import re

_PAYLOAD = re.compile(r"/(?P<intent>[^{@]+)(?:@(?P<p>[0-9.]+))?(?P<entities>\{.*\})?", re.DOTALL)
# One name, as in `/pick` or `/SetSlots(seat=12A)`, or any name that has entities.
_NO_SENTENCE = re.compile(
    r"/ (?: [\w./+:-]+ (?: \(.*\) | \s* (?: @[0-9.]+ )? (?: \{.* )? ) | [^{]+ \{ \s* [\"}] .* )",
    re.DOTALL | re.VERBOSE,
)


def read_payload(text: str) -> re.Match[str] | None:
    """Its `intent`, `p` and `entities`. Rasa takes it for text if the bot has no such intent."""
    return _PAYLOAD.match(text.strip())


def is_surely_payload(text: str) -> bool:
    """Sluice has not seen the bot's domain, where an intent may have buttons and no examples."""
    return _NO_SENTENCE.fullmatch(text.strip()) is not None
