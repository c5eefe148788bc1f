"""Taking over the models that ML-Agents has trained, as checkpoints like our own."""
