"""How good is a model's test set? Would it notice a worse model, and what would it take?"""

from typing import TYPE_CHECKING

from .lazy import on_first_use

if TYPE_CHECKING:
    from .assessment import assess, compare

__version__ = "0.1.0"
__all__ = ["assess", "compare"]
__getattr__ = on_first_use(__name__, assess=".assessment", compare=".assessment")
