"""The command that shows both jobs on generated footage, and leaves it for the tutorials."""

import shlex
import sys
import tempfile
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import ddlearn
from ddlearn.cli import options as opt
from ddlearn.cli.learning import check_report, write_report
from ddlearn.errors import InputError

_TEXT = """\
Clips: {accuracy:.1%} right on held-out clips of {classes} classes.

Recordings: {events}

All of this footage is generated. To look at, in {folder}:
  events.html  each recording's marked and found events
  found/       the {found} events that the detector found in new footage, as videos
  {report:11}  the accuracy on clips, with the mistakes
To watch the footage and correct the detector:
  ddlearn review {review}"""


def demo(
    *,
    folder: Annotated[
        str | None, Argument(help="A new folder for the footage and results. Default: a temporary.")
    ] = None,
    report: Annotated[
        str | None, Option(metavar="FILE.html", help="Where to write the report on clips.")
    ] = None,
    cluster: opt.Cluster,
    as_json: opt.Json = False,
) -> None:
    """Find events and classify clips in generated footage, and leave the results to look at."""
    from ddlearn.api.stores import as_clips

    check_report(report)
    home = _empty_folder(folder)
    print(f"Generating footage in {home}.", file=sys.stderr)
    write_footage(home)
    with cluster.connected():
        clips = as_clips(home / "clips", store=home / "clips.zarr")
        result = ddlearn.evaluate(clips, trials=3)
        assert isinstance(result, ddlearn.Result)
        result.notes.append("These clips are generated.")
        write_report(report or str(home / "clips.html"), result, clips, {"preset": "best"}, clips)

        recordings = ddlearn.index(home / "marked", home / "marked-index.zarr")
        events = ddlearn.evaluate(recordings, events=home / "events.csv", splits="folds:2")
        events.report(home / "events.html")
        detector = ddlearn.fit(recordings, events=home / "events.csv")
        detector.save(home / "yard.model")
        found = detector.events(home / "new", cut=home / "found")
    review = [home / "new", "--model", home / "yard.model", "--store", home / "new-index.zarr"]
    text = _TEXT.format(
        accuracy=result.accuracy,
        classes=len(result.classes),
        events=events,
        folder=home,
        found=len(found),
        report=Path(report).absolute().as_posix() if report else "clips.html",
        review=shlex.join(map(str, review)),
    )
    opt.show(as_json, result.to_dict() | {"folder": str(home), "detection": events.to_dict()}, text)


def write_footage(folder: Path) -> None:
    """Write clips/, new-clips/, marked/ with events.csv, new/ and normal/."""
    from ddlearn.sources.generated_recordings import write_video

    for path, per_class, seed in ("clips/{0}/{1:02}.mp4", 10, 0), ("new-clips/{0}.mp4", 1, 1):
        clips, labels = ddlearn.generated.clips(per_class=per_class, seed=seed)
        for number, (clip, label) in enumerate(zip(clips, labels, strict=True)):
            file = folder / path.format(label, number)
            file.parent.mkdir(parents=True, exist_ok=True)
            write_video(file, clip[..., None].repeat(3, axis=-1), clip.shape[1:])
    marks = ddlearn.generated.recordings(folder / "marked")
    marks[["file", "label", "start", "end"]].to_csv(folder / "events.csv", index=False)
    ddlearn.generated.recordings(folder / "new", count=1, seed=1)
    ddlearn.generated.recordings(folder / "normal", labels=(), seconds=40, seed=3)


def _empty_folder(name: str | None) -> Path:
    folder = Path(name or tempfile.mkdtemp(prefix="ddlearn-demo-")).expanduser()
    try:
        folder.mkdir(parents=True, exist_ok=True)
        is_used = any(folder.iterdir())
    except OSError as error:
        raise InputError(f"Cannot make the folder {folder}: {error.strerror}.") from None
    if is_used:
        raise InputError(f"{folder} is not empty, and the demo overwrites nothing. Name another.")
    return folder
