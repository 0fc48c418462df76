"""What makes a test set lie: copies of training inputs, shared groups and wrong labels."""

from .audit import Audit, audits

__all__ = ["Audit", "audits"]
