"""What needs JAX."""
