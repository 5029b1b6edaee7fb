"""Failures that the user can put right. Front ends show their message, and no traceback."""


class Refused(Exception):
    """The request cannot be carried out as things stand."""


class ConfigError(Refused):
    """A setting or argument is wrong. The message names where it is, and which."""


class NoKey(ConfigError):
    """No model can be reached, for want of a provider's key."""
