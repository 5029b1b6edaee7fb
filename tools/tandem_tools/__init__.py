"""The tools that a model can call, one module each, behind `contract`."""
