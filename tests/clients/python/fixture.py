"""The fleet that library.py prepares for its cases. It has the schema of examples/helpdesk."""

from ..fleet import LocalFleet

# Account ids. MOVED is on s1, and the others begin on main.
HOME, MOVED, STALE = 1, 2, 3

fleet: LocalFleet
