"""Keeping a fault in one person's data, or in one area's, from stopping the work for everyone else."""

from collections.abc import Callable, Sequence

from anonymizer import state
from anonymizer.context import Anonymizer
from hereabouts_infra.db.stalls import concerns_everyone
from hereabouts_infra.runtime.logs import log


def run_or_skip(step: str, items: list[int], work: Callable[[list[int]], None]) -> list[int]:
    """Do the work for all items together or, if that fails, in halves. Return the items for which it fails alone.

    Work that fails must lose nothing, so that its items can be tried again on the next run.
    """
    try:
        work(items)
    except Exception as error:
        if concerns_everyone(error):
            raise
        if len(items) == 1:
            log.error(f"{step} failed", exc_info=error)
            return items
    else:
        return []
    # Outside the handler, since the error holds on to the memory of the work that failed.
    middle = len(items) // 2
    return run_or_skip(step, items[:middle], work) + run_or_skip(step, items[middle:], work)


def count_skipped(server: Anonymizer, name: state.Name, skipped: Sequence[int]) -> None:
    """Keep the latest run's number, for a gauge."""
    with server.database.read() as connection:
        before = state.get(connection, name) or 0
    if len(skipped) != before:
        with server.database.write() as connection:
            state.put(connection, name, len(skipped))
