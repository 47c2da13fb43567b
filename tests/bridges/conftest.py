from tests.processes.conftest import own_state_directory  # noqa: F401
