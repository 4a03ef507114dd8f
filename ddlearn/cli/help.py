"""The layout of --help: commands by job, and flags by purpose."""

from __future__ import annotations

from typing import TYPE_CHECKING

from typer.core import TyperCommand, TyperGroup

if TYPE_CHECKING:
    from typer._click import Context, HelpFormatter

JOBS = {
    "Try it": "demo",
    "Measure and train": "evaluate fit compare",
    "Use a model": "predict scan watch",
    "Look, search and label": "review explore search neighbors suggest label",
    "Fill and inspect a store": "index ingest compile features distances info",
    "The papers": "reproduce",
}

PURPOSES = {
    "What to learn from": "--labels --events --normal --folders --image-folders --labelling",
    "Reading a table": "--file-column --label-column --group-column --start-column --end-column "
    "--time-unit --encoding --label-field",
    "Files and stores": "--store --append --skip-bad",
    "Preparing frames": "--skip-frames --fps --frames --scale --short-side --size --crop "
    "--working-side --colour --channel --levels",
    "Choosing clips": "--per-class --per-video --clip-size --candidates --time-range --choose",
    "The learner": "--method --preset --descriptors --set",
    "Testing": "--splits --trials --group-by --test --model",
    "Thresholds and zones": "--threshold --per-hour --false-alarms --shortest --zone --ignore "
    "--stride --sure",
    "Output": "--output --report --pictures --predictions --save --scores --cut --plot --explain "
    "--neighbors --json",
    "Cluster": "--scheduler --workers --wait",
}
_PURPOSE_OF = {flag: purpose for purpose, flags in PURPOSES.items() for flag in flags.split()}


class CommandsByJob(TyperGroup):
    """Lists the commands under the headings of `JOBS`."""

    def format_commands(self, ctx: Context, formatter: HelpFormatter) -> None:
        """Write a section for each job."""
        width = max(map(len, self.commands))
        for job, names in JOBS.items():
            with formatter.section(job):
                rows = [(name, self.commands[name].help or "") for name in names.split()]
                formatter.write_dl([(name.ljust(width), text) for name, text in rows])


class FlagsByPurpose(TyperCommand):
    """Lists a command's flags under the headings of `PURPOSES`."""

    def format_options(self, ctx: Context, formatter: HelpFormatter) -> None:
        """Write the arguments, a section for each purpose, and then the other flags."""
        sections: dict[str, list[tuple[str, str]]] = {
            heading: [] for heading in ("Arguments", *PURPOSES, "Options")
        }
        for parameter in self.get_params(ctx):
            if row := parameter.get_help_record(ctx):
                unlisted = "Arguments" if parameter.param_type_name == "argument" else "Options"
                sections[_PURPOSE_OF.get(parameter.opts[0], unlisted)].append(row)
        # A flag on its own needs no heading, and may have another meaning, as --wait in watch.
        for purpose in PURPOSES:
            if len(sections[purpose]) == 1:
                sections["Options"].insert(-1, sections[purpose].pop())
        for heading, rows in sections.items():
            if rows:
                with formatter.section(heading):
                    formatter.write_dl(rows)
