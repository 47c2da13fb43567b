"""Names that a job uses and no host has. Otherwise a typo would read as a shortage."""

from difflib import get_close_matches

from xce.model.claims import IDLE_CPU
from xce.model.selection import holds
from xce.model.text import quoted
from xce.model.values import LOAD_INDICES
from xce.policy.wants import Wants
from xce.state.site import Site


def unknown_name(site: Site, wants: Wants) -> str:
    """Empty unless such a name alone keeps the job from every host."""
    known = {IDLE_CPU, *LOAD_INDICES, *site.resources}
    for host in site.hosts.values():
        known.update(host.values, host.capacity)
    missing = [
        # In `rack==a`, the later name is a word.
        min(clause.names, key=lambda name: (clause.text.lower().find(name), -len(name)))
        for clause in wants.requirement.select
        if clause.names
        and known.isdisjoint(clause.names)
        and not holds(clause.expression, lambda _: None)
    ]
    claimed = [
        [name for name, amount in demands.per_task.items() if amount and name not in known]
        for demands in wants.alternatives
    ]
    if claimed and all(claimed):
        missing += claimed[0]
    if not missing:
        return ""
    near = get_close_matches(missing[0], sorted(filter(str.isidentifier, known)), n=1)
    advice = f": did you mean {quoted(near[0])}?" if near else ""
    return f"no host has a resource or label {quoted(missing[0])}{advice}"
