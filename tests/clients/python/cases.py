"""The cases that library.py runs."""

from .django_cases import DjangoTest
from .fleet_cases import FleetTest

__all__ = ["DjangoTest", "FleetTest"]
