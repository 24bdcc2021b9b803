class Incompatible(Exception):
    """A root holds something that this program cannot read or extend."""


class Damaged(Incompatible):
    """A file that should be one of our tables cannot be read as one."""
