"""Running commands: on the view in a sandbox, or on the disk with the stage written out."""
