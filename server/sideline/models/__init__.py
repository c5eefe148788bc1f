"""The networks, in torch. Each runs a step at a time for the actor, and over sequences for the learner."""
