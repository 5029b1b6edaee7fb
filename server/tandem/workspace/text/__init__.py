"""A file's bytes as text: encodings, line ends and positions."""
