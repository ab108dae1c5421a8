"""Pages for people, on the same objects as the REST routes. They lie under /ui, and take a cookie for a token."""
