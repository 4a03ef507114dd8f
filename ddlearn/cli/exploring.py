"""The commands for footage with few labels or none."""

from typing import Annotated

from typer import Argument, Option

import ddlearn
from ddlearn.cli import options as opt
from ddlearn.cli.options import show
from ddlearn.display import as_text
from ddlearn.tables import check_output_path, check_table_path, write_table


def explore(
    *,
    source: opt.Footage,
    report: Annotated[
        str | None, Option(metavar="PAGE.html", help="Write a page on which to look and label.")
    ] = None,
    clusters: Annotated[
        int | None, Option(metavar="K", help="How many clusters. Default: √(clips / 2), up to 40.")
    ] = None,
    store: opt.Into = None,
    labels: opt.Labels = None,
    folders: opt.Folders = None,
    columns: opt.TableFlags,
    skip_bad: opt.SkipBad = False,
    descriptors: opt.Descriptors = None,
    seed: opt.Seed = 0,
    cluster: opt.Cluster,
    as_json: opt.Json = False,
) -> None:
    """Find duplicates, clusters, outliers and doubtful labels. Needs no labels."""
    if report is not None:
        check_output_path(report)
    with cluster.connected():
        found = ddlearn.explore(
            source,
            clusters=clusters,
            store=store,
            labels=labels,
            folders=folders,
            **columns._asdict(),
            skip_bad=skip_bad,
            descriptors=descriptors,
            seed=seed,
        )
        if report is not None:
            found.report(report)
    hint = (
        f"Open {report} in a browser."
        if report
        else "To see and label them, add --report PAGE.html."
    )
    show(as_json, found.to_dict(), f"{found}\n\n{hint}")


def suggest(
    *,
    store: opt.Store,
    n: Annotated[int, Option("-n", metavar="N", help="How many.")] = 10,
    output: Annotated[
        str | None, Option(metavar="FILE.csv", help="Write a table to fill in, for label.")
    ] = None,
    descriptors: opt.Descriptors = None,
    seed: opt.Seed = 0,
    cluster: opt.Cluster,
    as_json: opt.Json = False,
) -> None:
    """List the unlabelled clips most worth labelling next."""
    if output is not None:
        check_table_path(output)
    with cluster.connected():
        chosen = ddlearn.suggest(store, n, descriptors=descriptors, seed=seed)
    if output is not None:
        write_table(chosen.assign(label=""), output)
    text = "\n".join(map(as_text, chosen["id"])) or "Every item has a label."
    show(as_json, chosen.to_dict("records"), text)


def label(
    *,
    store: opt.Store,
    table: Annotated[
        str | None, Argument(help="A table of labels, groups or both, for some items.")
    ] = None,
    remove: Annotated[
        list[str] | None,
        Option(metavar="ID_OR_LABEL", help="Take the label off an item or a class. Repeatable."),
    ] = None,
    reset: Annotated[
        bool, Option("--reset", help="Drop all corrections, and go back to the source's labels.")
    ] = False,
    undo: Annotated[bool, Option("--undo", help="Take back the last change.")] = False,
    redo: Annotated[bool, Option("--redo", help="Make the change last undone again.")] = False,
    columns: opt.TableFlags,
    cluster: opt.Cluster,
    as_json: opt.Json = False,
) -> None:
    """Correct the labels and groups in a store, or undo that. Nothing is computed again."""
    with cluster.connected():
        before = ddlearn.open_store(store)
        after = ddlearn.label(
            before,
            table,
            remove=remove,
            reset=reset,
            undo=undo,
            redo=redo,
            **columns._asdict(),
        )
    old = dict(zip(before.ids, before.labels.tolist(), strict=True))
    changed = [(old.get(x.id), x.label) for x in after.items if x.label != old.get(x.id)]
    counts = {
        "items": len(after),
        "labelled": sum(after.classes.values()),
        "added": sum(was is None for was, _ in changed),
        "replaced": sum(None not in pair for pair in changed),
        "removed": sum(now is None for _, now in changed),
    }
    text = (
        "Added {added:,} labels, replaced {replaced:,} and removed {removed:,}. "
        "{labelled:,} of {items:,} have one."
    )
    show(as_json, counts | {"classes": after.classes}, f"{after}\n\n{text.format(**counts)}")
