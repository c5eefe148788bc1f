"""Policies as their owner holds them, be that a learner or a frozen run: rows come in, and weights go out."""
