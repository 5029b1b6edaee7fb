"""Commands on the real disk, with the stage written out while they run."""
