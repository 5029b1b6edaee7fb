"""What the tests share: a loopback model, a fake editor, a scratch project."""
