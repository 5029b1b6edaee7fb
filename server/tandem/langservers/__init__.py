"""The project's own language servers, which Tandem runs on the view."""
