"""The project's own language servers, run by Tandem and shown the view."""
