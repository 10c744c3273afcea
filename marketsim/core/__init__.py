"""The types and helpers that every other package shares. Mechanisms and policies know nothing else of each other."""
