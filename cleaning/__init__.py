"""What makes a test set lie: copies of training inputs, shared groups and wrong labels."""

from .audit import Audit, audit
from .cleaned import cleaned_table

__all__ = ["Audit", "audit", "cleaned_table"]
