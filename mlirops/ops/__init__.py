"""A file for each family of ops: its arguments, its shape and dtype rules, and its eager form."""
