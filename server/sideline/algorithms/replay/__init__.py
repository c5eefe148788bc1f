"""Past steps, kept to be learned from again."""
