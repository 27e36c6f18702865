"""What normalisation notes of a token, as the bits of its `flags`."""

# How it was written.
GLUED = 1 << 0  # no space came before it
PAUSE = 1 << 1  # a punctuation mark came before it
CAPITALIZED = 1 << 2  # in a text that also has small letters
UPPER_CASE = 1 << 3  # and with more than one capital

# What the lexicon says of it. See lexicon.toml.
FILLER = 1 << 4
HOMOGRAPH = 1 << 5
OPENER = 1 << 6
CLOSER = 1 << 7
NEGATOR = 1 << 8
JOINER = 1 << 9
FUNCTION_WORD = 1 << 10
NUMBER = 1 << 11  # that was written in words
HESITATION = 1 << 12  # as an opener or a closer, it is dropped
MINUS = 1 << 13
PRONOUN = 1 << 14
TAG = 1 << 15
LEAD_IN = 1 << 16
SMALL_TALK = 1 << 17
ISOLATING = 1 << 18

# The part that it plays in its sentence.
NEGATED = 1 << 19
IN_VALUE = 1 << 20  # of a label or of the gazetteer, so it is never taken for noise
BOUNDARY = 1 << 21  # a label starts with it, or ended before it
DROPPED = 1 << 22
ASIDE = 1 << 23  # courtesy, which only the intents and the acts see

# What spelling correction made of it.
UNKNOWN = 1 << 24  # to the examples and the values
IN_LEXICON = 1 << 25
CORRECTED = 1 << 26
DOUBTFUL = 1 << 27  # it was corrected, but could well be another word

NOISE = FILLER | HOMOGRAPH | OPENER | CLOSER
CUES = PAUSE | CAPITALIZED | UPPER_CASE | NUMBER  # evidence that a request may lack
IDLE = NOISE | LEAD_IN | SMALL_TALK | FUNCTION_WORD | NEGATOR  # says nothing of a topic
