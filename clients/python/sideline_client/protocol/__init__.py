"""The contract in protos/sideline/v1, as Python: spaces, rows, and the checks that both ends make."""
