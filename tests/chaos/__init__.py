"""The fault campaign; docs/safety.md describes it."""
