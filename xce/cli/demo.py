"""`xce demo`: a throwaway cluster runs jobs, loses its primary, and finishes them."""

import click


@click.command()
def demo() -> None:
    """Kill the primary of a throwaway cluster, and check that no job is lost.

    It takes a few seconds, uses only loopback and a temporary directory, and exits 1 if a check
    fails.
    """
    from xce.cli.demo_checks import judge
    from xce.cli.demo_run import run_demo
    from xce.model.errors import XceError

    verdicts = judge(run_demo())
    click.echo()
    for verdict in verdicts:
        if verdict.fault:
            click.echo(f"  {click.style('FAILED', fg='red')}  {verdict.claim}: {verdict.fault}")
        else:
            click.echo(f"  {click.style('ok', fg='green')}  {verdict.claim}")
    if any(verdict.fault for verdict in verdicts):
        raise XceError("A check of the demo failed. That is a bug in XCE: report this output.")
    click.echo("\nThe cluster and its files are gone. For one that stays, run: xce up --detach")
