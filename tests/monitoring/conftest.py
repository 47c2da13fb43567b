from tests.processes.conftest import cluster, own_state_directory

__all__ = ["cluster", "own_state_directory"]
