"""The distributions of the response, one to a file."""
