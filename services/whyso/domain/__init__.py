"""Pure logic that services share."""
