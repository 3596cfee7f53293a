"""Score functions and the scorers made from them."""
