"""A gateway: the process that owns the games' sockets, acts for remote games, and relays rows and weights."""
