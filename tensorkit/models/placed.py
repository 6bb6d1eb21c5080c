"""Models whose arrays lie on the device that the data was on."""

from typing import Any

from tensorkit._arrays import device
from tensorkit._arrays.products import balanced_split
from tensorkit._devices import beside, namespace
from tensorkit.models.base import Model
from tensorkit.models.cp import CPModel
from tensorkit.models.tucker import TuckerModel

_OWN = frozenset(
    ["factors", "weights", "core", "_coefficients", "to_dense", "predict", "to_tensorly"]
)


class _Placed:
    """The rest of its methods are those of its twin on the host, and give NumPy's arrays."""

    def __init__(self, twin: Model, neighbour: Any) -> None:
        def put(array: Any) -> Any:
            return beside(neighbour, array, array.dtype)

        coefficients, factors = twin
        name = "weights" if isinstance(twin, CPModel) else "core"
        vars(self).update({name: put(coefficients), "factors": [*map(put, factors)], "twin": twin})

    def __getattribute__(self, name: str) -> Any:
        if name in _OWN or name.startswith("__"):
            return super().__getattribute__(name)
        return getattr(vars(self)["twin"], name)

    def __tensorkit__(self) -> Model:
        return vars(self)["twin"]

    def to_dense(self) -> Any:
        return dense_beside(self.factors[0], self.__tensorkit__())

    def predict(self, indices: Any) -> Any:
        return beside(self.factors[0], self.__tensorkit__().predict(indices))


class PlacedCPModel(_Placed, CPModel):
    pass


class PlacedTuckerModel(_Placed, TuckerModel):
    pass


def placed(model: Model, neighbour: Any) -> Model:
    return (PlacedCPModel if isinstance(model, CPModel) else PlacedTuckerModel)(model, neighbour)


def dense_beside(x: Any, model: Model) -> Any:
    """The model's entries, formed on the device of x."""
    coefficients, factors = model
    if not isinstance(model, CPModel):
        matrices = {mode: factor.T for mode, factor in enumerate(factors)}
        return device.contract_modes(beside(x, coefficients), matrices)
    moved = [beside(x, factor) for factor in (factors[0] * coefficients, *factors[1:])]
    cut = balanced_split(model.shape)
    product = device.khatri_rao(moved[:cut]) @ device.khatri_rao(moved[cut:]).mT
    return namespace(x).reshape(product, model.shape)
