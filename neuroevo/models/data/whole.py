"""A model whose network has `bits`: its arithmetic from raw values to answers, and its C file."""

from typing import Any

import numpy as np

from neuroevo.base.types import Floats
from neuroevo.checks import InputError
from neuroevo.models.data.export import BEST, meaning, quantity, stand_in
from neuroevo.models.export.program import quoted
from neuroevo.models.export.whole import WholeExport, form_in_words, form_macros, macro_list
from neuroevo.networks.activations import activate
from neuroevo.networks.fixed_point import FixedPoint, InputScaler, OutputScaler
from neuroevo.networks.network import bits_of
from neuroevo.networks.whole import SUM, whole_step

_VALUES_AT_ONCE = 10_000_000
# After these output functions, the class with the largest sum is still the most probable.
_RISING = (None, "identity", "softmax", "logistic", "tanh")
_TARGET = """\
    for (size_t k = 0; k < $count; k++)
        output[k] = ${name}_times(${name}_down(output[k], 8), $gain) + $offset;"""


class WholeModel:
    """Computes what a model's C function does. It holds whole numbers as floats.

    Attributes:
        input_form, output_form: The fixed-point forms of that function's inputs and outputs.
        columns, codes: As for `WholeExport`.
        target: Scales a linear regression's outputs. Any other model gives its outputs' sums.
    """

    def __init__(self, model: Any) -> None:
        if not bits_of(model.network):
            raise InputError("This model computes in floating point. Give its network bits.")
        self.model, used, count = model, model.used_columns, model.network.n_outputs
        is_coded = np.array([column.kind == "category" for column in used])
        scalings = [(0, 1) if x.kind == "category" else (x.mean, x.scale) for x in used]
        self.scaler = InputScaler(*np.array(scalings, float).T)
        origins, shifts = self.scaler.form
        self.input_form = FixedPoint(origins, np.where(is_coded, 0, shifts))
        widths = [len(column.input_names) for column in used]
        self.columns = np.arange(len(used)).repeat(widths)
        self.codes = np.where(is_coded[self.columns], np.concatenate([*map(np.arange, widths)]), -1)
        self.missing = self.input_form.whole(np.array([*map(stand_in, used)], float))
        self.target, self.output_form = None, FixedPoint(np.zeros(count), np.full(count, 20))
        if not model.classes and model.network.output in (None, "identity"):
            self.target = OutputScaler(*np.tile([[model.target_mean], [model.target_scale]], count))
            self.output_form = self.target.form

    def inputs(self, codes: Floats) -> Floats:
        """Return the fixed-point form of what `Column.codes` gives, (rows, used columns)."""
        return np.where(np.isnan(codes), self.missing, self.input_form.whole(codes))

    def outputs(self, inputs: Floats) -> Floats:
        """Return the C function's outputs, (rows, outputs), for its inputs."""
        network, parts = self.model.network, []
        step, chunks = whole_step(network), len(inputs) * sum(network.sizes) // _VALUES_AT_ONCE
        for rows in np.array_split(inputs, chunks + 1):
            numbers = self.scaler.units(rows)[:, self.columns]
            parts.append(
                step(np.where(self.codes < 0, numbers, rows[:, self.columns] == self.codes))
            )
        sums = np.concatenate(parts)
        return self.target.wholes(sums) if self.target else sums * SUM

    def answers(self, outputs: Floats) -> Floats:
        """Return the probabilities or the values that the C function's outputs stand for."""
        model, values = self.model, self.output_form.real(outputs)
        if self.target:
            return values
        return np.asarray(
            activate(model.network.output, values) * model.target_scale + model.target_mean
        )

    @property
    def is_decided_by_sums(self) -> bool:
        """Whether the model is a classifier whose answer is the class with the largest sum."""
        return bool(self.model.classes) and self.model.network.output in _RISING


class WholeModelExport(WholeExport):
    """The C file of a `Model` whose network has `bits`."""

    def __init__(self, model: Any) -> None:
        self._whole = whole = WholeModel(model)
        super().__init__(model.network, whole.scaler, whole.columns, whole.codes, None)
        self.body.append(self.filled(BEST, outputs=model.network.n_outputs))
        if whole.target:
            words = {"gain": whole.target.gains, "offset": whole.target.offsets}
            self.body.append(self.filled(_TARGET, count=model.network.n_outputs, **words))
            self.multiplications += 2 * model.network.n_outputs
        self.body.append("    return (int)best;")

    def parts(self, name: str) -> tuple[list[str], list[str], str]:
        whole, model = self._whole, self._whole.model
        if not (whole.target or whole.is_decided_by_sums):
            raise InputError(
                f"A model in whole numbers cannot export the output function "
                f"{model.network.output!r}. Train it with the problem's own, as output=None."
            )
        lines = [
            f"{name}_predict fills `output`, and returns the place of its largest value.",
            "Inputs, in order, each rounded to a whole number. The scaling is included.",
        ]
        for k, column in enumerate(model.used_columns):
            form = f"{quantity(column)}, as {form_in_words(whole.input_form, k)}"
            form = meaning(column, coded=True) if column.kind == "category" else form
            note = f"; if missing, {whole.missing[k]:.0f}" if k in self.read else " (not read)"
            lines.append(f"  {k}: {quoted(column.name)}, {form}{note}")
        if model.classes:
            lines.append("Outputs, in order: the sum before the output function, times 2^20, for")
            lines += [f"  {k}: {quoted(label)}" for k, label in enumerate(model.classes)]
        else:
            form = form_in_words(whole.output_form, 0)
            lines.append(f"Outputs: the predicted {quoted(model.target)}, as {form}.")
        macros = [
            f"#define ${{NAME}}_INPUTS {len(whole.missing)}",
            f"#define ${{NAME}}_OUTPUTS {model.network.n_outputs}",
            *form_macros("INPUT", whole.input_form),
            macro_list("INPUT_IF_MISSING", whole.missing),
            *form_macros("OUTPUT", whole.output_form),
        ]
        return lines, macros, "int ${name}_predict(const int32_t *input, int32_t *output)"
