"""The primary's side of other schedulers' sessions."""
