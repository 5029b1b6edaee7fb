"""What WebFetch and WebSearch are made of."""
