"""Where a result's large answers go, if its data was not in this process's memory."""

from dataclasses import dataclass
from typing import Any

from tensorkit.models.placed import placed
from tensorkit.tensors.partitioned import PartitionedTensor


@dataclass(frozen=True)
class Home:
    chunks: Any = None
    """Of a lazy array of the model's entries."""
    entries: PartitionedTensor | None = None
    neighbour: Any = None
    """An array on the data's device."""

    def place(self, model: Any) -> Any:
        return model if self.neighbour is None else placed(model, self.neighbour)

    def __reduce__(self) -> tuple[Any, ...]:
        """The entries' work space belongs to this process."""
        return Home, (self.chunks,)
