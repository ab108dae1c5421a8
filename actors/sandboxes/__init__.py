"""Sandboxes for code that is not trusted. docs/security.md says what they promise."""
