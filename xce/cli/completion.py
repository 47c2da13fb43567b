"""`xce completion`, and the values that it offers."""

import os
from collections.abc import Iterable
from typing import TYPE_CHECKING

import click
from click.shell_completion import CompletionItem, ShellComplete, get_completion_class

from xce.model.errors import XceError
from xce.model.jobs import JobState
from xce.model.text import printable

if TYPE_CHECKING:
    from xce import CronEntry, Service

_PATIENCE = "700ms"
_VARIABLE = "_XCE_COMPLETE"  # Click answers the shell, and runs no command, when this is set.

# To click's scripts, each adds the names of files where nothing else is offered. Bash also splits
# `--config=FILE` into three words, where click expects one.
_BASH = r"""
_xce() {
    local words=() index
    for ((index = 0; index <= COMP_CWORD; index++)); do
        if ((index > 1)) && [[ ${COMP_WORDS[index]} == = || ${COMP_WORDS[index - 1]} == = ]]; then
            words[-1]+=${COMP_WORDS[index]}
        else
            words+=("${COMP_WORDS[index]}")
        fi
    done
    local COMP_WORDS=("${words[@]}") COMP_CWORD=$((${#words[@]} - 1)) completion type value
    _xce_completion "$@"
}
complete -o nosort -o default -F _xce xce
"""
_ZSH = r"""
_xce() {
    _xce_completion "$@"
    (( compstate[nmatches] )) || _files
}
compdef _xce xce
"""
_FISH = r"""
function _xce
    set -l found (_xce_completion)
    set -q found[1]; or set found (__fish_complete_path (commandline -t))
    string join \n -- $found
end
complete --erase --command xce
complete --no-files --command xce --arguments "(_xce)"
"""
_ADDITIONS = {"bash": _BASH, "zsh": _ZSH, "fish": _FISH}


@click.command()
@click.argument("shell", type=click.Choice(list(_ADDITIONS), case_sensitive=False))
def completion(shell: str) -> None:
    """Print the script that lets Tab complete commands, options and names.

    \b
    In ~/.bashrc:                  eval "$(xce completion bash)"
    In ~/.zshrc, after compinit:   eval "$(xce completion zsh)"
    In ~/.config/fish/config.fish: xce completion fish | source
    """
    script = _click_completion(shell, click.get_current_context()).source()
    click.echo(script + _ADDITIONS[shell], nl=False)


def _click_completion(shell: str, context: click.Context) -> ShellComplete:
    kind = get_completion_class(shell)
    assert kind is not None
    return kind(context.find_root().command, {}, "xce", _VARIABLE)


def offers(kind: str, context: click.Context, typed: str) -> list[CompletionItem]:
    if kind == "files":
        return [CompletionItem(typed, type="file")]
    if kind == "states":
        names = [state.name.lower() for state in JobState]
    else:
        names = _live_names(kind, context.meta.get("xce.config"))
    flag = _flag_to_repeat(context)
    return [CompletionItem(flag + printable(name)) for name in names if name.startswith(typed)]


def _flag_to_repeat(context: click.Context) -> str:
    """Of `--queue=no`, bash replaces only the value, and the other shells the whole word."""
    shell = os.environ.get(_VARIABLE, "").partition("_")[0]
    if shell not in ("zsh", "fish"):
        return ""
    _, word = _click_completion(shell, context).get_completion_args()
    flag, equals, _ = word.partition("=")
    return flag + equals if equals else ""


def _live_names(kind: str, config: str | None) -> list[str]:
    """Nothing if the cluster is away: an error would land in the line that is being typed."""
    from xce.client.blocking import Client

    # The shell has not expanded the line yet.
    path = config and os.path.expanduser(os.path.expandvars(config))
    try:
        with Client(path, timeout=_PATIENCE) as client:
            if kind in ("services", "cron"):
                named = client.services() if kind == "services" else client.cron_entries()
                return _spellings(named, client.whoami().user)
            if kind == "reservations":
                return [each.id for each in client.reservations()]
            if kind == "sessions":
                return [each.id for each in client.sessions()]
            if kind == "roles":
                return [each.name for each in client.roles()]
            found = client.queues(stale=True) if kind == "queues" else client.workers(stale=True)
    except (XceError, OSError):
        return []
    return sorted(each.name for each in found)


def _spellings(named: Iterable["Service | CronEntry"], user: str) -> list[str]:
    """The shorter forms are for the user's own."""
    names = set()
    for each in named:
        names.add(each.full_name)
        if each.owner == user:
            names.update((each.name, f"{each.environment}/{each.name}"))
    return sorted(names)
