"""Commands that measure the methods."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from hereabouts_core.limits import DEFAULT_K, MAX_K, MIN_K
from hereabouts_tools.cli.options import AsJson, Columns, DayFirst, Friends, Places, Seed, Timezone, hints
from hereabouts_tools.terminal import step

if TYPE_CHECKING:
    from app.ties.scoring.model import Weights
    from client_sdk.tables import Hints
    from hereabouts_tools.evaluation.datasets import Dataset

commands = typer.Typer(help="Rerun the papers' experiments and ours.", no_args_is_help=True)

CheckinsFile = Annotated[
    Path | None, typer.Option("--checkins", metavar="FILE", help="user_id,time,lat,lon. Without it, a simulated city.")
]
Plots = Annotated[Path | None, typer.Option(metavar="DIR", help="Write plots here. Needs the `plots` extra.")]


def _dataset(checkins: Path | None, friends: Path | None, reading: "Hints", seed: int) -> "Dataset":
    from hereabouts_tools.evaluation import datasets

    with step("Preparing the data"):
        return datasets.from_files(checkins, friends, reading) if checkins else datasets.from_city(seed)


@commands.command()
def cloaking(
    checkins: CheckinsFile = None,
    k: Annotated[int, typer.Option("--k", min=MIN_K, max=MAX_K, help="Everyone's k in the first table.")] = DEFAULT_K,
    draws: Annotated[int, typer.Option(min=1, help="For mixed k: how often to draw everyone's from 3 to 10.")] = 1,
    seed: Seed = 0,
    columns: Columns = None,
    day_first: DayFirst = None,
    timezone: Timezone = None,
    as_json: AsJson = False,
) -> None:
    """The crowd rule beside Interval Cloak and Hilbert Cloak at their best windows, with one k and with mixed k."""
    from hereabouts_tools.evaluation import cloaking, report

    data = _dataset(checkins, None, hints(columns, day_first, timezone), seed)
    with step("Cloaking"):
        tables = cloaking.evaluate(data, k, range(seed, seed + draws))
    report.show({"data": data.name, "k": k, **tables}, as_json)


@commands.command()
def homes(
    fixes: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Raw GPS: user_id,time,lat,lon, and optionally accuracy.")
    ] = None,
    checkins: CheckinsFile = None,
    friends: Friends = None,
    seed: Seed = 0,
    columns: Columns = None,
    day_first: DayFirst = None,
    timezone: Timezone = None,
    as_json: AsJson = False,
) -> None:
    """Whose home shows in the service's cloaks, and what hiding homes costs."""
    from hereabouts_tools.evaluation import homes, report

    if fixes and checkins:
        raise typer.BadParameter("give one of them", param_hint="--fixes and --checkins")
    if friends and not checkins:
        raise typer.BadParameter("it needs --checkins", param_hint="--friends")
    reading = hints(columns, day_first, timezone)
    if fixes:
        data, raw_fixes = homes.read_fixes(fixes, reading)
    else:
        data = _dataset(checkins, friends, reading, seed)
        raw_fixes = None
    with step("Cloaking"):
        rows = homes.evaluate(data, raw_fixes)
    report.show({"data": data.name, "methods": rows}, as_json)


@commands.command()
def ties(
    checkins: CheckinsFile = None,
    friends: Friends = None,
    places: Places = None,
    fit_on: Annotated[
        list[Path] | None,
        typer.Option(
            metavar="DIR", help="Use weights fitted as by fit-ties, not the shipped ones. It may be repeated."
        ),
    ] = None,
    sweeps: Annotated[bool, typer.Option(help="Also vary the data, k and the paper's parameters.")] = True,
    peers: Annotated[bool, typer.Option(help="Also run walk2friends, if the `peers` extra is installed.")] = True,
    plots: Plots = None,
    seed: Seed = 0,
    columns: Columns = None,
    day_first: DayFirst = None,
    timezone: Timezone = None,
    as_json: AsJson = False,
) -> None:
    """Our tie scores beside plain scores, Tian's and the uncloaked peers'."""
    from app.ties.scoring.model import shipped
    from hereabouts_tools.evaluation import report, ties
    from hereabouts_tools.files.place_files import read_tree

    if bool(checkins) != bool(friends):
        raise typer.BadParameter("give both or neither", param_hint="--checkins and --friends")
    report.require_plotting(plots)
    reading = hints(columns, day_first, timezone)
    data = _dataset(checkins, friends, reading, seed)
    weights = _fitted_weights(fit_on, seed) if fit_on else shipped()
    study = ties.Study(data, read_tree(places or []), seed, weights)
    venues = ties.venues(data, checkins, reading) if peers else None
    results = study.compare(venues)
    if sweeps:
        results["variants"] = study.variants()
        for name, rows in study.sweep().items():
            results[f"sweep_{name}"] = rows
            lines = ["precision", "recall", "f", "our_f"]
            report.plot(plots, f"ties-{name}", rows, x=name, lines=lines, y="at the chosen threshold")
    report.show(results, as_json)


@commands.command()
def fit_ties(
    folders: Annotated[list[Path], typer.Argument(help="Each holds checkins.csv.gz and friendships.csv.gz.")],
    out: Annotated[
        Path, typer.Option(metavar="FILE", help="The shipped weights are in app/ties/scoring/weights.json.")
    ],
    seed: Seed = 0,
) -> None:
    """Fit the default tie scorer's weights."""
    from app.ties.scoring.model import as_json

    out.write_text(as_json(_fitted_weights(folders, seed)))


def _fitted_weights(folders: list[Path], seed: int) -> "Weights":
    from hereabouts_tools.evaluation.training import fit_weights

    reading = hints(None, None, None)
    sets = [_dataset(folder / "checkins.csv.gz", folder / "friendships.csv.gz", reading, seed) for folder in folders]
    with step("Fitting"):
        return fit_weights(sets, seed)


@commands.command()
def stats(
    profiles: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A table with an age column. Without it, simulated ages.")
    ] = None,
    column: Annotated[
        list[str] | None,
        typer.Option(
            metavar="FIELD=COLUMN",
            help="A column of --profiles to play sex, activity or level beside age. Without any, simulated people.",
        ),
    ] = None,
    trials: Annotated[
        int, typer.Option(min=1, help="For each error. Coverage gets ten times as many, several fields a fifth.")
    ] = 100,
    peers: Annotated[bool, typer.Option(help="Also run multi-freq-ldpy, if the `peers` extra is installed.")] = True,
    plots: Plots = None,
    seed: Seed = 0,
    as_json: AsJson = False,
) -> None:
    """Counts over one field (Tong's Experiment 2 at true ε) and several, against multi-freq-ldpy, with coverage."""
    from hereabouts_tools.evaluation import report, stats

    report.require_plotting(plots)
    results = stats.evaluate(profiles, trials, peers, seed, column or [])
    for x in ("epsilon", "users"):
        rows = results[f"by_{x}"]
        lines = ["paper", "best_peer", "ours"]
        report.plot(plots, f"stats-{x}", rows, x=x, lines=lines, y="mean absolute percentage error", log=True)
    report.show(results, as_json)


@commands.command()
def invitations(
    friends: Annotated[
        Path | None, typer.Option(metavar="FILE", help="user_a,user_b. Without it, a simulated graph.")
    ] = None,
    events: Annotated[int, typer.Option(min=3, help="Events in the season, at four a week.")] = 24,
    behaviour: Annotated[
        Literal["realistic", "habitual", "eager"],
        typer.Option(
            help="A quarter accept, some days late; the same, but some members always more; or most, at once."
        ),
    ] = "realistic",
    setting: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Play only this row of the results. It may be repeated.")
    ] = None,
    paper_events: Annotated[int, typer.Option(min=0, help="Events in each of Tong's experiments.")] = 10_000,
    newcomer_share: Annotated[float, typer.Option(min=0, max=1, help="What the organizers ask for.")] = 0.1,
    plots: Plots = None,
    seed: Seed = 0,
    columns: Columns = None,
    as_json: AsJson = False,
) -> None:
    """A club's season by waves, GREEDY, K-CORE and the board, and Tong's Experiments 1 and 3 at true ε."""
    from hereabouts_tools.evaluation import invitations, report, tong

    report.require_plotting(plots)
    ids, graph = invitations.read_graph(friends, hints(columns, None, None), seed)
    results = invitations.compare(
        ids, graph, events, newcomer_share, seed, behaviour, setting or list(invitations.SETTINGS)
    )
    if paper_events:
        results |= tong.experiments(graph, paper_events, seed)
        strategies = ["greedy", "k-core"]
        cases = [f"{strategy}_{noised}" for strategy in strategies for noised in ("age", "location", "both")]
        utility = results["experiment_1"]
        isolated = results["experiment_3"]
        report.plot(plots, "invitations-utility", utility, x="epsilon", lines=cases, y="share of invitees who fit")
        report.plot(plots, "invitations-isolated", isolated, x="p", lines=strategies, y="share of invitees isolated")
    report.show(results, as_json, only_in_json=["events", "good_seats"])


@commands.command()
def budget(seed: Seed = 0, as_json: AsJson = False) -> None:
    """How moving ε between the profile's fields changes counts and shortlists."""
    from hereabouts_tools.evaluation import budget, report

    report.show({"splits": budget.evaluate(seed)}, as_json)
