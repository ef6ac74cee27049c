"""The passes and the algorithms that both targets use."""
