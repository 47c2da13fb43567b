"""The checks of `xce doctor`. None changes anything."""
