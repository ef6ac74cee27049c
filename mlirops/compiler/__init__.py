"""From a program's source to machine code: lowering, the disk cache's entries, and export."""
