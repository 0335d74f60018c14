"""Writers: a frozen causal model, its adapters, and batched decoding."""
