"""Every decision of the agent and the keeper. Time and events come in; effects go out."""
