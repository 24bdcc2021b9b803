"""Which pictures the inputs make."""
