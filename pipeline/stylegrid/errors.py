"""The ways in which work goes wrong."""


class Refused(Exception):
    """The request itself is wrong. The message names the place and the mend. Exit status 2."""


class Stopped(Exception):
    """A sound request could not be finished. Running it again resumes. Exit status 1."""


class BadInput(Exception):
    """One input file cannot be used. Its pictures become failure rows and the rest go on."""

    def __init__(self, uri: str, reason: str) -> None:
        super().__init__(uri, reason)
        self.uri, self.reason = uri, reason

    def __str__(self) -> str:
        return f"{self.uri}: {self.reason}"


class Undecodable(BadInput):
    """The bytes themselves are at fault, so no other run, setting or machine could use them."""
