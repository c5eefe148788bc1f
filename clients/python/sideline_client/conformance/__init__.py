"""The conformance check for a remote client in any language. docs/protocol.md says how to run it."""
