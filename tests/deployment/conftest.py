from tests.processes.conftest import new_cluster, own_state_directory  # noqa: F401
