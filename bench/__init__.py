"""Each module here has a `measure(scratch)` that yields rows. `python -m bench` runs them."""
