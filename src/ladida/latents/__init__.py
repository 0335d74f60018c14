"""From sentences to narrow vectors: the encoder, its cache and the whitening."""
