"""The program that fetches one file for a job. It gives up root before it touches any."""
