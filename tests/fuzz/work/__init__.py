"""Random work on one project, checked after each step against a record of who wrote each line."""
