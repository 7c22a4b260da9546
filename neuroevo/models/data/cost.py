"""What a model costs on a device."""

from typing import NamedTuple

from neuroevo.checks import InputError
from neuroevo.models.data.export import ModelExport
from neuroevo.models.data.model import Model
from neuroevo.models.data.whole import WholeModelExport
from neuroevo.networks.activations import ACTIVATIONS
from neuroevo.networks.network import bits_of


class Cost(NamedTuple):
    """The work and the memory that one prediction needs in a model's C export.

    The numbers are for the export in float32, or in whole numbers if the network has `bits`.

    Attributes:
        multiplications: The multiplications for the links, for the scaling and inside the
            activation functions. The divisions of a softmax count too.
        activations: The calls of a nonlinear function. A softmax makes one for each class.
        bytes: The size of the constant tables, which hold the weights, the scaling and the wiring.
            The code and the routines of `math.h` are not included.
    """

    multiplications: int
    activations: int
    bytes: int


def cost(model: Model) -> Cost:
    """Return the `Cost` of one prediction in a model's C export.

    Args:
        model: The `Model` to measure. Only the links and units that affect its answer count.

    >>> from neuroevo import Model, Network
    >>> from neuroevo.models import Column
    >>> cost(Model(Network([2, 3, 1]).initialized(0), (Column("x"), Column("y"))))
    Cost(multiplications=12, activations=3, bytes=103)
    """
    if not isinstance(model, Model):
        raise InputError(f"cost takes a Model, not {model!r}.")
    if bits_of(model.network):
        whole = WholeModelExport(model)
        return Cost(whole.multiplications, whole.activations, whole.bytes)
    export = ModelExport(model)
    program, tables = export.program, export.c_tables()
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
