"""Witness search. Nothing here knows Ray, Redis or HTTP."""
