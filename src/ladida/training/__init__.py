"""The one training loop, with its data split, clock and checkpoint."""
