"""Small tasks with hidden tests, for measuring how much a real model gets done in Tandem."""
