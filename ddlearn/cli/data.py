"""The commands that fill and inspect a store."""

from typing import Annotated, Any

from typer import Argument, Option

import ddlearn
from ddlearn.cli import options as opt
from ddlearn.cli.options import show


def ingest(
    *,
    source: opt.Source,
    store: opt.Store,
    labels: opt.Labels = None,
    columns: opt.TableFlags,
    label_field: Annotated[
        str | None, Option(metavar="NAME", help="The label's field in a MATLAB index.")
    ] = None,
    image_folders: Annotated[
        str | None, Option(metavar="classes|clips", help="What a folder of images is.")
    ] = None,
    folders: opt.Folders = None,
    preparation: opt.FrameFlags,
    working_side: Annotated[
        int | None, Option(metavar="N", help="Shrink to this short side. Mixed sizes get 112.")
    ] = None,
    colour: Annotated[bool, Option("--colour", "--color", help="Keep colour too.")] = False,
    append: opt.Append = False,
    skip_bad: opt.SkipBad = False,
    cluster: opt.Cluster,
    as_json: opt.Json = False,
) -> None:
    """Decode videos, images or arrays into a store."""
    with cluster.connected():
        clips = ddlearn.ingest(
            source,
            store,
            labels=labels,
            **columns._asdict(),
            label_field=label_field,
            image_folders=image_folders,
            folders=folders,
            **preparation._asdict(),
            working_side=working_side,
            colour=colour,
            append=append,
            skip_bad=skip_bad,
        )
    show(as_json, _contents(clips), clips)


def compile_clips(
    *,
    source: opt.Source,
    store: opt.Store,
    per_class: Annotated[
        int | None, Option(metavar="N", help="Clips to keep of each class. Default: 100.")
    ] = None,
    per_video: Annotated[
        int | None, Option(metavar="N", help="Clips to keep of each video.")
    ] = None,
    clip_size: Annotated[str, Option(metavar="TxHxW", help="Frames, height, width.")] = "50x50x50",
    candidates: Annotated[int, Option(metavar="N", help="Windows to score per video.")] = 1000,
    time_range: Annotated[
        str | None, Option(metavar="START:END", help="Part of each video: 0:0.5, or 2s:10s.")
    ] = None,
    choose: Annotated[str, Option(metavar="motion|random", help="Which to keep.")] = "motion",
    seed: opt.Seed = 0,
    labels: opt.Labels = None,
    columns: opt.TableFlags,
    preparation: opt.FrameFlags,
    append: opt.Append = False,
    skip_bad: opt.SkipBad = False,
    cluster: opt.Cluster,
    as_json: opt.Json = False,
) -> None:
    """Cut clips out of long videos, by default as DynTex++ was cut (scaled by 0.75)."""
    with cluster.connected():
        clips = ddlearn.compile_clips(
            source,
            store,
            per_class=per_class,
            per_video=per_video,
            clip_size=clip_size,
            candidates=candidates,
            time_range=time_range,
            choose=choose,
            seed=seed,
            labels=labels,
            **columns._asdict(),
            **preparation._asdict(),
            append=append,
            skip_bad=skip_bad,
        )
    show(as_json, _contents(clips), clips)


def features(
    *,
    store: opt.Footage,
    out: Annotated[str, Argument(help="A .csv, .parquet or .npy file.")],
    into: opt.Into = None,
    learner: opt.LearnerFlags,
    cluster: opt.Cluster,
    as_json: opt.Json = False,
) -> None:
    """Write a vector of features for each clip. Labels are not needed."""
    from ddlearn.api.exporting import check_features_path, write_features

    check_features_path(out)
    with cluster.connected():
        found = ddlearn.features(store, store=into, **learner.parsed())
        write_features(found, out)
    items, width = found.shape
    facts = {
        "items": items,
        "features": width,
        "descriptors": [*dict.fromkeys(found["descriptor"].values)],
    }
    show(as_json, facts, f"Wrote {width:,} features of {items:,} items to {out}.")


def distances(
    *,
    store: opt.Store,
    learner: opt.LearnerFlags,
    cluster: opt.Cluster,
    as_json: opt.Json = False,
) -> None:
    """Compute the distances that a store lacks."""
    with cluster.connected():
        found = ddlearn.distances(store, **learner.parsed())
    facts = {name: found.attrs[name] for name in ("pairs_computed", "pairs_reused", "seconds")}
    text = "Computed {pairs_computed:,} pairs and reused {pairs_reused:,}, in {seconds:,.1f} s."
    show(
        as_json, facts | {"descriptors": found["descriptor"].values.tolist()}, text.format(**facts)
    )


def info(
    *,
    store: opt.Store,
    cluster: opt.Cluster,
    as_json: opt.Json = False,
) -> None:
    """Check a store, and show what it holds and what is unfinished."""
    with cluster.connected():
        inventory = ddlearn.info(store)
    show(as_json, inventory.to_dict(), inventory)


def _contents(clips: "ddlearn.Clips") -> dict[str, Any]:
    return {
        "items": len(clips),
        "classes": clips.classes,
        "groups": clips.n_groups,
        "notes": clips.catalog.remarks(),
        "skipped": [{"file": file, "problem": why} for file, why in clips.skipped.items()],
        "duplicates": clips.duplicates,
    }
