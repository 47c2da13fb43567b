"""What should happen next. Policies only propose commands; `apply` decides. Pure."""
