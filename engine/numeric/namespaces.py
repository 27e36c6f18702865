"""Every small number that is mixed into a key, so that no two kinds of key can be the same.

Stored tables hold these keys, so a number never changes and is never used again.
"""

# Stand-ins for words.
NO_WORDS = 1  # a phrase with nothing in it, and the start of every phrase's key
EDGE = 2  # before the first word and after the last
PLACEHOLDER = 4  # a delexicalised value
UNKNOWN_ROLE = 6  # the role of a word that no example has

# text/ and features/spellings.py
LITERAL_NUMBER, LETTERS, SOUND = range(7, 10)

# acts/features.py
BIAS, SILENCE, NGRAM, SKIP, CHARACTERS, CONTEXT, SUPPLIED, SHAPE = range(11, 19)
CROSSED, WHOLE, LENGTH = range(31, 34)
NEGATED, NEGATION = 35, 36

# acts/delexicalize.py
MASS, SHARE, VALUE, FORM, NESTED, RIVAL, ASKED, ECHOED, PRESENT, BEST = range(21, 31)
CONFIDENCE = 34

# slots/hdpsm.py
CUSTOMERS, PHRASE_LENGTH, PHRASE_CHARACTER = range(41, 44)
CONTENT_HDPSM, FILLER_HDPSM = 81, 82

# slots/language_models.py
ALL_WORDS, FILLER_WORDS, VALUE_WORDS, PHRASES, SEQUENCE, PREVIOUS_WORD, SHAPES = range(61, 68)
SLOT_CONTEXT, SLOT_SET, REPEATS, SHAPED_PHRASE, CAPITALS = 68, 69, 70, 74, 75

# slots/recall.py
RECALLED_TEXT, RECALLED_TAGGING, RECALLED_SPAN = range(71, 74)

# slots/crf/
GROUP_OF_INTENT, TAG_OF_SLOT, TRANSITIONS_FROM = range(51, 54)
CRF_INTENT, CRF_BIAS, MAIN_ROLE, OTHER_ROLE, PREFIX, SUFFIX, OPENING, FAR_FILLER = range(101, 109)
MATCH, NESTED_MATCH, MATCH_SIZE, CRF_CONTEXT, CONTEXT_SHAPE, CONTEXT_ROLE = range(109, 115)
CHUNK, CHUNK_SHAPE, AFTER_SHAPE, AFTER_CHUNK, BEFORE_SHAPE = range(115, 120)
FLAG, CASE, PREVIOUS_CASE, NEXT_CASE = range(120, 124)

# abstention/features.py and features/insertions.py
ANY_INTENT_WORDS, INTENT_WORDS, WORD_PAIRS, WORDINGS, INSERTIONS, REPLY_FORM = range(91, 97)
NUMBER_SIZES, COURTEOUS, NEGATIVE, ISOLATING = range(97, 101)
