"""The one error that users are meant to read."""


class AddonError(Exception):
    """Bad input or surroundings. The message is one line that names the cause and the remedy."""
