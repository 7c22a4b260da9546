"""What a model costs on a device."""

from typing import NamedTuple

from neuroevo.checks import InputError
from neuroevo.models.data.as_c import tables_of
from neuroevo.models.data.predictor import Predictor
from neuroevo.models.export.program import live_program
from neuroevo.networks.activations import ACTIVATIONS
from neuroevo.storage.networks import check_is_data


class Cost(NamedTuple):
    """The work of one prediction, and the constants that it needs, in the float32 C export.

    Attributes:
        multiplications: For the links, the scaling and inside the activations. A softmax's
            divisions count too.
        activations: Calls of a nonlinear function. A softmax makes one for each class.
        bytes: Of the tables: weights, scaling and wiring. The code and `math.h` come on top.
    """

    multiplications: int
    activations: int
    bytes: int


def cost(model: Predictor) -> Cost:
    """What a `Model` costs as C in float32. Only what affects its answer counts.

    >>> from neuroevo import Model, Network
    >>> from neuroevo.models import Column
    >>> cost(Model(Network([2, 3, 1]).initialized(0), (Column("x"), Column("y"))))
    Cost(multiplications=12, activations=3, bytes=103)
    """
    if not isinstance(model, Predictor):
        raise InputError(f"cost takes a Model, not {model!r}.")
    check_is_data(model.network, "exported")
    program = live_program(model.network)
    tables = tables_of(model, program)
    functions = [one.activation for one in program.sums if one.activation != "identity"]
    multiplications = len(tables["weights"]) + len(tables["gains"])
    multiplications += sum(ACTIVATIONS[name].c.count("*") for name in functions)
    activations = len(functions)
    if program.softmax:
        multiplications += len(program.outputs)
        activations += len(program.outputs)
    if not model.classes:
        multiplications += len(program.outputs)
    size = sum(x.nbytes if x.dtype.kind == "u" else 4 * x.size for x in tables.values())
    return Cost(multiplications, activations, size)
