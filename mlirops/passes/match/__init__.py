"""Reads an expanded op back into its parts, for both targets."""
