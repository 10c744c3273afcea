"""Seats that outside agents play over the Model Context Protocol. Only server.py needs the `mcp` extra."""
