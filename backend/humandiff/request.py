"""The limits on what can be asked for, checked before anything slow is loaded."""

from numbers import Integral

from humandiff.errors import HumanDiffError

LONGEST_PROMPT = 2000  # characters
SHORTEST_SECONDS, LONGEST_SECONDS = 0.1, 600.0
SHORTEST_ACTION = 0.5  # seconds, of a loop or of each action in a sequence
LOWEST_FPS, HIGHEST_FPS = 1.0, 240.0
LARGEST_SEED = 2**32 - 1
LARGEST_COUNT, MOST_FRAMES = 1000, 1_000_000  # people, and their frames together
DETAILS = ("standard", "high")


def check_detail(detail: str | None) -> None:
    if detail not in (None, *DETAILS):
        raise HumanDiffError(f"There is no level of detail {detail!r:.40}. Choose {' or '.join(DETAILS)}.")


def check_request(prompt: str, seed: int, seconds: float, fps: float, count: int = 1) -> None:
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
    if not isinstance(count, Integral) or not 1 <= count <= LARGEST_COUNT:
        raise HumanDiffError(f"The count cannot be {count}. Choose a whole number from 1 to {LARGEST_COUNT:,}.")
    if count * seconds * fps > MOST_FRAMES:
        raise HumanDiffError(
            f"{count} people for {seconds:g} seconds are over {MOST_FRAMES:,} frames. Ask for fewer, or a shorter clip."
        )
