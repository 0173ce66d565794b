"""The root of the errors that a user can cause and cure."""


class EgomemError(Exception):
    """Its message is one line that names the cause; commands and nodes show it without a traceback."""
