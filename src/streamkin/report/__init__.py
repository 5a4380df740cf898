"""Pictures of a snapshot: a page, a notebook's display, and sparklines.

The engine gathers a `Picture`, which is plain data. `curves` and `overview` turn its parts into Plotly's JSON
without importing Plotly, so that a file, a notebook and a live page all show the same figures.
"""
