"""The engine orders the steps: `once` for a single answer, `live` for a running fleet."""
