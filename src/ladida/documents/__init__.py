"""Documents as typed units, and the readers that make them. Nothing here imports torch."""
