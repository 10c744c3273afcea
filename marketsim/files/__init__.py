"""Reading the tables that users save, and writing files that appear whole or not at all."""
