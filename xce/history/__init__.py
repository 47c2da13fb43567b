"""The history of finished jobs: a SQLite database on each controller, fed from the log.

Only `spans` and `tasks` are pure. The rest blocks, and runs beside the controller's loop.
"""
