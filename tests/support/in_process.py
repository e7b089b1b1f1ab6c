"""The `linewarden` command in this process, which spares a test its start-up."""

from typer.testing import CliRunner

from linewarden.cli.main import app


def run_here(*arguments):
    """An `InputError` is raised, and not printed."""
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
