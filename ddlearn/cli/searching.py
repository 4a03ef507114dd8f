"""The command that finds footage by an example or by words."""

from typing import Annotated

from typer import Argument, Option

import ddlearn
from ddlearn.cli import options as opt


def search(
    *,
    store: opt.Footage,
    text: Annotated[
        str | None, Argument(help='English words, in quotes: "waves on a beach".')
    ] = None,
    like: Annotated[
        str | None, Option(metavar="FILE", help="A video that shows an example.")
    ] = None,
    start: Annotated[float | None, Option(metavar="SECONDS", help="The example's start.")] = None,
    end: Annotated[float | None, Option(metavar="SECONDS", help="The example's end.")] = None,
    box: Annotated[str | None, Option(metavar="X,Y,W,H", help="The example's place.")] = None,
    n: Annotated[int, Option("-n", "--count", metavar="N", help="How many to show.")] = 10,
    model: Annotated[
        str | None, Option(metavar="NAME_OR_FOLDER", help="Other X-CLIP weights.")
    ] = None,
    cluster: opt.Cluster,
    as_json: opt.Json = False,
) -> None:
    """Find moments of recordings like an example, or clips that match words (pretrained extra)."""
    with cluster.connected():
        table = ddlearn.search(
            store, text, like=like, start=start, end=end, box=box, n=n, model=model
        )
    records = table.to_dict("records")
    opt.show(as_json, records, opt.table_text(records))
