"""User input, turned into checked arrays and options once, at the door."""
