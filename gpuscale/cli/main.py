"""The command group, and the one place that turns errors into exit statuses."""

import gc
import os
import signal
import sys
from importlib import import_module
from typing import Any

import click

import gpuscale
from gpuscale.cli.options import verbose_option
from gpuscale.core.errors import GpuscaleError, InputError, Terminated
from gpuscale.core.files.outputs import require_no_input

COMMANDS = """sweep run fix verify report history snapshot doctor calibrate explain predict compare
tune live layout size plan autoscale"""


def _terminate(*_: object) -> None:
    raise Terminated


@click.group(context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.version_option(gpuscale.__version__, prog_name="gpuscale")
@verbose_option
@click.pass_context
def cli(context: click.Context) -> None:
    """Run a Dask job at several worker counts, and see where the scaling was lost.

    Start with `gpuscale sweep tour`. Exit status: 0 done; 1 a trial, check or criterion failed,
    or an answer differs; 2 bad input, or nothing can run here; 130 interrupted.
    """
    # The program of `run` inherits this process's signals, so those stay as they were given.
    if context.obj and context.invoked_subcommand != "run":
        signal.signal(signal.SIGINT, signal.default_int_handler)
        signal.signal(signal.SIGTERM, _terminate)


def _keeping_inputs(command: click.Command) -> None:
    """Makes a command that has -o refuse, before it does anything, to write over what it reads."""
    for inner in getattr(command, "commands", {}).values():
        _keeping_inputs(inner)
    if (callback := command.callback) and any(each.name == "output" for each in command.params):

        def checked(**flags: Any) -> Any:
            if output := flags["output"]:
                given = (v for name, v in flags.items() if name not in ("output", "out", "storage"))
                require_no_input(
                    output, [e for v in given for e in (v if type(v) is tuple else [v])]
                )
            return callback(**flags)

        command.callback = checked


for _name in COMMANDS.split():
    _command = import_module(f"gpuscale.cli.{_name}").command
    _command.short_help = _command.help.strip().partition("\n")[0]  # Or click would cut it.
    _keeping_inputs(_command)
    cli.add_command(_command)


def run(arguments: list[str] | None = None, own_process: bool = False) -> int:
    """Run a command, and return its exit status."""
    try:
        return cli.main(arguments, "gpuscale", standalone_mode=False, obj=own_process) or 0
    except click.ClickException as error:
        error.show()
        if "extra argument" in error.message:
            click.echo("Write lists with commas (--workers 1,2,4), and quote globs.", err=True)
        if isinstance(error, click.NoSuchOption) and error.ctx and error.ctx.info_name == "verify":
            click.echo("A script's own arguments go after --.", err=True)
        return error.exit_code
    except GpuscaleError as error:
        from gpuscale.core.words import printable

        click.echo(f"Error: {printable(str(error))}", err=True)
        return 2 if isinstance(error, InputError) else 1
    except (click.Abort, KeyboardInterrupt):
        click.echo("Interrupted.", err=True)
        return 130
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1
    except OSError as error:
        click.echo(f"Error: {error}", err=True)
        return 1


def main() -> None:
    gc.set_threshold(100_000)  # No job runs in this process, and its imports make little garbage.
    status = run(own_process=True)
    gc.freeze()  # Spares the interpreter a last walk over pandas and Bokeh.
    sys.exit(status)
