"""The public score functions, and the scorers that are made from them."""
