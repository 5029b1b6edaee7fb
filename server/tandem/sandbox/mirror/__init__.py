"""The sandbox that runs commands on a private copy of the view, under Landlock or Seatbelt."""
