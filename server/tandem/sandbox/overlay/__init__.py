"""The sandbox that shows the view at the project's path, with bubblewrap and overlayfs."""
