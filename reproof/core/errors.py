"""Errors that say whose fault it is."""

from typing import Self


class ReproofError(Exception):
    """Base of every error that Reproof raises on purpose. Its text is written for the user."""


class InputError(ReproofError):
    """The user's file or option is wrong. The text names the file, the field, the cause and the fix."""


class Damaged(ReproofError, FileNotFoundError):
    """A file of the evidence store is not what was put there, and so is as good as lost."""

    def __str__(self) -> str:
        fix = "restore it from a backup, or run again what made it"
        return f"{self.args[0]} was damaged or changed in the store; {fix}"


class StageError(ReproofError):
    """A stage of a job could not run, which makes the job `incomplete`."""

    def __init__(self, stage: str, cause: str) -> None:
        super().__init__(stage, cause)
        self.stage = stage
        self.cause = cause

    def __str__(self) -> str:
        return f"{self.stage}: {self.cause}"

    def reworded(self, cause: str) -> Self:
        """Of the same class, since that decides who is blamed and whether the job is tried again."""
        return type(self)(self.stage, cause)


class LimitError(StageError):
    """Submitted code passed a limit of its sandbox. Another attempt would end the same way."""


class Outage(StageError):
    """An engine, a node or a disk failed. That is no finding, and another attempt may do better, whatever the stage.

    Code that answers a StageError with a fallback or a verdict must let this one pass.
    """


class NoRoom(Outage):
    """Work that passed no limit took nearly all that a disk had free. Another attempt would end the same way."""
