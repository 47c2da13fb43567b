"""The replicated tables, and `apply`: the only code that changes them. Pure."""
