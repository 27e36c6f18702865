"""ASR insertions: words that the recogniser is known to offer when nobody said them."""

from sluice.engine.features.encoding import decode
from sluice.engine.numeric.hashing import mix
from sluice.engine.numeric.jit import kernel, no_alloc
from sluice.engine.numeric.namespaces import INSERTIONS
from sluice.engine.numeric.tables import Array, add, count


@kernel
def count_insertions(cells: Array, heard: bytes, said: bytes, amount: int) -> None:
    """This may add a key for each token that was heard."""
    spoken = decode(said, 0).words.tokens
    for token in decode(heard, 0).words.tokens:
        is_inserted = True
        for other in spoken:
            is_inserted &= other["key"] != token["key"]
        if is_inserted:
            add(cells, mix(INSERTIONS, token["key"]), amount)


@no_alloc
def are_insertions(cells: Array, tokens: Array) -> bool:
    for token in tokens:
        if count(cells, mix(INSERTIONS, token["key"])) == 0:
            return False
    return True
