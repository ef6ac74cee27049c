"""The CPU's passes. Each op's folder has its variants and their recipes."""
