"""Working on blocks side by side: on this machine's cores, or on a Dask cluster. The results are the same."""

import os
import pickle
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from typing import Any, Protocol, TypeVar

from hereabouts_infra.setup_error import SetupError

Block = TypeVar("Block")
Result = TypeVar("Result")

_OWNER = "hereabouts-party"
"""The name under which a scheduler notes the party that it works for."""
_MOST_THREADS = 8
_CONNECT_SECONDS = 10
_BLOCKS_A_CLUSTER_THREAD = 2
"""One to work on, and one on its way."""


class Runner(Protocol):
    def __call__(self, work: Callable[[Block], Result], blocks: Iterable[Block]) -> Iterator[Result]: ...


def on_cores(work: Callable[[Block], Result], blocks: Iterable[Block]) -> Iterator[Result]:
    """Threads are enough, since NumPy and SciPy let go of the interpreter's lock."""
    threads = min(os.cpu_count() or 1, _MOST_THREADS)
    with ThreadPoolExecutor(threads) as pool:
        yield from _in_order(lambda block: pool.submit(work, block), blocks, threads)


@contextmanager
def runner(cluster: str | None, party: str) -> Iterator[Runner]:
    """Run on the Dask scheduler at this address, or with none on this machine.

    A cluster's workers see all that they work on, so the first party to use a scheduler keeps the other one out.
    """
    if not cluster:
        yield on_cores
        return
    try:
        import distributed
    except ImportError:
        raise SetupError("a cluster needs Dask; install hereabouts with the `cluster` extra") from None
    try:
        client = distributed.Client(cluster, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError):
        raise SetupError(f"no Dask scheduler answers at {cluster}") from None
    with client:
        owner = client.run_on_scheduler(_claim, party)
        if owner != party:
            raise SetupError(f"the cluster at {cluster} works for the {owner}; the {party} needs one of its own")
        if not client.nthreads():
            raise SetupError(f"the cluster at {cluster} has no workers")
        yield partial(_on_cluster, client)


def _claim(party: str, dask_scheduler: Any) -> str:
    return str(dask_scheduler.task_metadata.setdefault(_OWNER, party))


def _on_cluster(client: Any, work: Callable[[Block], Result], blocks: Iterable[Block]) -> Iterator[Result]:
    import dask

    # As a task and not as scattered data, so that the scheduler can make it again for a worker that died.
    with dask.config.set({"distributed.admin.large-graph-warning-threshold": "1 TB"}):
        shared = client.submit(pickle.loads, pickle.dumps(work), pure=False)
        submit = partial(client.submit, _apply, shared, pure=False)
        ahead = _BLOCKS_A_CLUSTER_THREAD * sum(client.nthreads().values())
        yield from _in_order(lambda block: submit(pickle.dumps(block)), blocks, ahead)


def _apply(work: Callable[[Any], Result], block: bytes) -> Result:
    return work(pickle.loads(block))


def _in_order(submit: Callable[[Block], Any], blocks: Iterable[Block], ahead: int) -> Iterator[Any]:
    """Keep only a few blocks in hand, so that memory does not grow with their number."""
    running = deque[Any]()
    for block in blocks:
        running.append(submit(block))
        if len(running) > ahead:
            yield running.popleft().result()
    while running:
        yield running.popleft().result()
