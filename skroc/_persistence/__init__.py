"""What is stored by pickle or skops, and all that is known of earlier releases."""
