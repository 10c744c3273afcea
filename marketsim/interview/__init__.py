"""Interviews: one person tells what they would trade, checks what was understood, and joins a people file."""
