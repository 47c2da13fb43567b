"""`xce doctor`: checks that change nothing, each with how to fix what it finds."""
