"""XCE, a workload manager on Raft-replicated controllers."""
