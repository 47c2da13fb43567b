"""Every mutant, by name."""

from tests.mutants import (
    in_access,
    in_consensus,
    in_events,
    in_jobs,
    in_lending,
    in_scheduling,
    in_services,
    in_storage,
)

MUTANTS = {
    mutant.name: mutant
    for module in (
        in_consensus,
        in_storage,
        in_jobs,
        in_scheduling,
        in_access,
        in_events,
        in_services,
        in_lending,
    )
    for mutant in module.MUTANTS
}
