"""Other ways of asking for a captured clip, or for half of it.

A caption says who is seen and then what they do. So of its words that a model lacks, the first is taken to name the
look, and the last, if there are several, the movement.
"""

import random
from collections.abc import Sequence

_KEPT_WORDS = 0.85
_LEAST_OPENING = 0.6  # of a caption without new words


class Wordings:
    def __init__(self, caption: str, new_words: Sequence[str] = ()) -> None:
        self.caption, self._words = caption, caption.split()
        self._new = [place for place, word in enumerate(self._words) if any(new in word for new in new_words)]

    def whole(self, rng: random.Random) -> str:
        return self._thinned(range(len(self._words)), rng)

    def look(self, rng: random.Random) -> str:
        """An opening, for another action to follow."""
        least = self._new[0] + 1 if self._new else round(_LEAST_OPENING * len(self._words))
        most = self._new[-1] if len(self._new) > 1 else len(self._words)
        return self._thinned(range(rng.randint(least, most)), rng)

    def movement(self, rng: random.Random) -> str | None:
        """An ending, to follow another person."""
        if len(self._new) < 2:
            return None
        return self._thinned(range(rng.randint(self._new[0] + 1, self._new[-1]), len(self._words)), rng)

    def plain(self) -> str | None:
        """Without its new words it keeps its old meaning, which teaches a model that they are what matters."""
        return " ".join(w for place, w in enumerate(self._words) if place not in self._new) if self._new else None

    def _thinned(self, places: range, rng: random.Random) -> str:
        kept = [place for place in places if place in self._new or rng.random() < _KEPT_WORDS]
        return " ".join(self._words[place] for place in kept or places)
