from tests.processes.conftest import new_cluster

__all__ = ["new_cluster"]
