"""The runner's two ends of the channel, in this process."""

from reproof.actors import runner
from reproof.core.results import Results


def results_of(values):
    """What an environment would answer if its target returned these. An exception stands for one that was raised."""
    part = runner.Part()
    for value in values:
        part.add(*((str(value), runner.RAISED) if isinstance(value, Exception) else (value,)))
    header, buffers = runner.unpack_frame(part.frame(True))
    return Results.from_buffers(header["layouts"], header["texts"], buffers)


def decoded(domain, batch, decode=runner.decode):
    """The keyword arguments that the target would get for each input of a batch."""
    buffers = map(memoryview, batch.buffers)
    columns = {name: decode(form, buffers) for name, form in domain.forms().items() if batch.count}
    assert next(buffers, None) is None and all(len(column) == batch.count for column in columns.values())
    return [{name: column[at] for name, column in columns.items()} for at in range(batch.count)]


def received(domain, rows, decode=runner.decode):
    return decoded(domain, domain.batch(rows), decode)
