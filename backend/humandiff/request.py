"""The limits on what can be asked for, checked before anything slow is loaded."""

from numbers import Integral

from humandiff.errors import HumanDiffError

LONGEST_PROMPT = 2000  # characters
SHORTEST_SECONDS, LONGEST_SECONDS = 0.1, 600.0
LOWEST_FPS, HIGHEST_FPS = 1.0, 240.0
LARGEST_SEED = 2**32 - 1


def check_request(prompt: str, seed: int, seconds: float, fps: float) -> None:
    if not any(character.isalnum() for character in prompt):
        raise HumanDiffError('The prompt has no words. Describe a person, such as "a woman in a red dress waves".')
    if len(prompt) > LONGEST_PROMPT:
        raise HumanDiffError(f"The prompt has {len(prompt):,} characters. Shorten it to {LONGEST_PROMPT:,} or fewer.")
    if any("\ud800" <= character <= "\udfff" for character in prompt):
        raise HumanDiffError("The prompt is not valid UTF-8 text. Type it again in a UTF-8 terminal.")
    if not isinstance(seed, Integral) or not 0 <= seed <= LARGEST_SEED:
        raise HumanDiffError(f"The seed cannot be {seed}. Choose a whole number from 0 to {LARGEST_SEED}.")
    if not SHORTEST_SECONDS <= seconds <= LONGEST_SECONDS:
        raise HumanDiffError(
            f"A clip cannot last {seconds:g} seconds. Choose from {SHORTEST_SECONDS:g} to {LONGEST_SECONDS:g}."
        )
    if not LOWEST_FPS <= fps <= HIGHEST_FPS:
        raise HumanDiffError(f"The frame rate cannot be {fps:g}. Choose one from {LOWEST_FPS:g} to {HIGHEST_FPS:g}.")
