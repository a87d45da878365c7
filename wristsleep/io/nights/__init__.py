"""Tables of nights: epochs, measurements and doses."""
