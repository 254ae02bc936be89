"""The interactive explorers of notebooks 08 and 10."""
