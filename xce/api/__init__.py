"""HTTP and the dashboard, as a client of the cluster."""
