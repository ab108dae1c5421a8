"""Errors that say whose fault it is."""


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


class LimitError(StageError):
    """Submitted code passed a limit of its sandbox. Another attempt would end the same way."""


class Outage(StageError):
    """A container's engine or node failed. Another attempt may do better, whatever the stage."""
