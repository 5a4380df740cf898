"""The HTTP side of a runner: an API, metrics, the live page, and readings that are posted.

`server` listens, and `guard` turns away those who may not ask. The routes are in `api`, `live` and `posting`.
What they say of the streams comes from a `Lookout`, which holds the runner's loop as briefly as it can.
"""
