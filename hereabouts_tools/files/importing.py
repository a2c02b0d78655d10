"""`hereabouts import`: load an existing app's users, friendships, cloaks and reports through the batch routes."""

import hashlib
import json
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import polars as pl

from client_sdk.tables import USER_ID, Column, Hints
from hereabouts_core import tiles
from hereabouts_core.limits import BATCH_ITEMS, MIN_K
from hereabouts_tools.deployment.keys import write_private
from hereabouts_tools.deployment.remote import Remote
from hereabouts_tools.files.formats import read_friends, read_reports, read_visits
from hereabouts_tools.files.tables import read_table
from hereabouts_tools.terminal import Failure, progress, say

_USERS = (
    Column("user_id", "text", ("id", *USER_ID.aliases)),
    Column("discoverable", "text", required=False),
    Column("community", "text", required=False),
)
_TRUTHS = dict.fromkeys(("true", "yes", "y", "t", "1"), True) | dict.fromkeys(("false", "no", "n", "f", "0"), False)
_BATCH_BYTES = 2 << 20
_REJECTIONS_SHOWN = 5
_UNKNOWN_SCHEMA = "not sent, since this server has never served its schema; give `hereabouts perturb` the --schema"


@dataclass(frozen=True)
class Sources:
    users: Path | None
    friends: Path | None
    cloaks: Path | None
    reports: Path | None


@dataclass(frozen=True)
class _Outcome:
    """What became of one batch."""

    accepted: int
    rejected: list[tuple[int, str]]
    """Rows of the batch, each with its reason."""
    skipped: int = 0


def read_sources(sources: Sources, hints: Hints) -> dict[str, pl.DataFrame]:
    """Read and check every file before anything is sent. Each frame's rows are the items of one batch route."""
    frames = {"friendships": read_friends(sources.friends, hints)}
    mentioned = [frames["friendships"]["user_a"], frames["friendships"]["user_b"]]
    if sources.cloaks:
        frames["visits"] = _visits(sources.cloaks, hints)
    if sources.reports:
        frames["reports"] = read_reports(sources.reports)
    mentioned += [frame["user_id"].unique() for frame in frames.values() if "user_id" in frame.columns]
    unlisted = pl.DataFrame({"id": pl.concat(mentioned).unique().sort()}).with_columns(discoverable=False)
    users = pl.concat([*([_users(sources.users, hints)] if sources.users else []), unlisted], how="diagonal")
    # In the order of the ids, as cloaks are, so that the server's indexes grow at their ends and not all over.
    frames["friendships"] = frames["friendships"].sort("user_a", "user_b")
    return {"users": users.unique("id", keep="first").sort("id"), **frames}


def _users(path: Path, hints: Hints) -> pl.DataFrame:
    frame = read_table(path, _USERS, hints)
    written = frame["discoverable"].str.to_lowercase().fill_null("false")
    if len(odd := written.filter(~written.is_in(list(_TRUTHS)))):
        raise Failure(f"{path.name}: discoverable is {odd[0]!r}; write true or false")
    users = frame.select(
        id="user_id", discoverable=written.replace_strict(_TRUTHS, return_dtype=pl.Boolean), community="community"
    )
    users = users.unique(maintain_order=True)
    if len(twice := users.filter(users["id"].is_duplicated())):
        raise Failure(f"{path.name}: user {twice['id'][0]!r} has two rows that differ; keep one")
    return users


def _visits(path: Path, hints: Hints) -> pl.DataFrame:
    visits = read_visits(path, hints)
    zoom, x, y = tiles.unpack(visits.tile)
    columns = {"zoom": zoom, "x": x, "y": y, "start": visits.start, "end": visits.end}
    frame = pl.DataFrame({"person": visits.person, **columns})
    crowds = frame.group_by(list(columns)).agg(pl.col("person").n_unique())
    if thin := (crowds["person"] < MIN_K).sum():
        raise Failure(
            f"{path.name}: fewer than {MIN_K} people share {thin:,} of its cloaks, so nothing was sent; "
            "import the whole output of `hereabouts cloak`, and remove people before cloaking, not after"
        )
    frame = frame.with_columns(pl.from_epoch(name, "s").dt.replace_time_zone("UTC") for name in ("start", "end"))
    return frame.with_columns(user_id=visits.ids.gather(visits.person)).drop("person")


def send(frames: dict[str, pl.DataFrame], app: Remote, checkpoint: Path) -> dict[str, dict[str, int]]:
    """Send the frames in order, noting each acknowledged batch so that a second run can skip it."""
    job = _fingerprint(frames, app)
    saved = _read_checkpoint(checkpoint)
    done: dict[str, dict[str, int]] = saved["done"] if saved.get("job") == job else {}
    if done:
        say(f"Resuming from {checkpoint}")
    for kind, frame in frames.items():
        counts = done.setdefault(kind, {"accepted": 0, "rejected": 0})
        _send_frame(kind, frame, app, counts, lambda: write_private(checkpoint, {"job": job, "done": done}))
    checkpoint.unlink(missing_ok=True)
    if skipped := done.get("reports", {}).get("skipped"):
        say(f"Skipped {skipped:,} reports of users who already have one.")
    return done


def _send_frame(kind: str, frame: pl.DataFrame, app: Remote, counts: dict[str, int], save: Callable[[], None]) -> None:
    longest = sum(len(name) + 28 + _longest_text(frame[name]) for name in frame.columns)
    size = max(min(BATCH_ITEMS, _BATCH_BYTES // longest), 1)
    firsts = range(sum(counts.values()), len(frame), size)
    if kind == "reports":
        counts.setdefault("skipped", 0)
        # Over the whole file, since batches travel side by side and neither would find the other's report stored.
        is_first_of_user = frame["user_id"].is_first_distinct()

    def post(first: int) -> _Outcome:
        items = frame.slice(first, size)
        if kind == "reports":
            return _post_new_reports(app, items, is_first_of_user.slice(first, size))
        return _post(app, kind, items.write_json())

    # Two at a time, so that the server checks one batch while it writes another.
    pool = ThreadPoolExecutor(2)
    try:
        answers = progress(pool.map(post, firsts), f"Importing {len(frame):,} {kind}", len(firsts)) if firsts else ()
        for outcome, first in zip(answers, firsts, strict=True):
            for row, reason in outcome.rejected[: max(_REJECTIONS_SHOWN - counts["rejected"], 0)]:
                say(f"Rejected from {kind}: {str(frame.row(first + row))[:80]}: {reason}")
            counts["rejected"] += len(outcome.rejected)
            counts["accepted"] += outcome.accepted
            if outcome.skipped:
                counts["skipped"] += outcome.skipped
            save()
    finally:
        pool.shutdown(cancel_futures=True)


def _post(app: Remote, kind: str, json_array: str) -> _Outcome:
    receipt = app.call("POST", f"imports/{kind}", f'{{"{kind}":{json_array}}}'.encode())
    return _Outcome(receipt["accepted"], [(each["index"], each["reason"]) for each in receipt["rejected"]])


def _post_new_reports(app: Remote, reports: pl.DataFrame, is_first_of_user: pl.Series) -> _Outcome:
    """Send only what the server will store. It would see any other draw too, at a cost that no ledger could count."""
    check = app.call("POST", "imports/report-checks", {"user_ids": reports["user_id"].to_list()})
    is_new = is_first_of_user & ~reports["user_id"].is_in(check["already_reported"])
    new = reports.with_row_index("row").filter(is_new)
    # A report that names no schema is under the server's current one.
    has_known_schema = new["line"].str.json_path_match("$.report.schema_id").is_in(check["schema_ids"]).fill_null(True)
    sendable = new.filter(has_known_schema)

    rejected = [(row, _UNKNOWN_SCHEMA) for row in new.filter(~has_known_schema)["row"]]
    sent = _post(app, "reports", f"[{','.join(sendable['line'])}]")
    rejected += [(sendable["row"][index], reason) for index, reason in sent.rejected]
    return _Outcome(sent.accepted, sorted(rejected), skipped=len(reports) - len(new))


def _longest_text(column: pl.Series) -> int:
    return int(column.str.len_bytes().fill_null(0).to_numpy().max(initial=0)) if column.dtype == pl.String else 0


def _fingerprint(frames: dict[str, pl.DataFrame], app: Remote) -> str:
    content = hashlib.sha256(app.identity.encode())
    for frame in frames.values():
        content.update(frame.hash_rows().to_numpy().tobytes())
    return content.hexdigest()


def _read_checkpoint(path: Path) -> dict[str, Any]:
    try:
        saved = json.loads(path.read_bytes())
    except FileNotFoundError:
        return {}
    except ValueError:
        saved = None
    if not isinstance(saved, dict) or saved.keys() != {"job", "done"}:
        raise Failure(f"{path} is not a checkpoint; name another file with --checkpoint")
    return saved
