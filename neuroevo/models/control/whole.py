"""A policy whose network has `bits`: its arithmetic from observation to action, and its C file."""

import numpy as np

from neuroevo.base.types import Floats
from neuroevo.checks import InputError
from neuroevo.kernels.action_table import CHOICES, GAIN, HIGH, LOW, OFFSET, OUTPUT, ROUNDED
from neuroevo.models.control.actions import default_output, mapping_of
from neuroevo.models.control.export import described
from neuroevo.models.control.spaces import Space
from neuroevo.models.export.whole import STORE, WholeExport, form_in_words, form_macros
from neuroevo.networks.fixed_point import LARGEST_WHOLE, FixedPoint, OutputScaler, input_scaler
from neuroevo.networks.network import Network
from neuroevo.networks.scaling import Scaling
from neuroevo.networks.whole import stepped, table_of, whole_step, within

_LARGEST_ACTION = 2**18
_ACTION = """\
    for (size_t k = 0; k < $count; k++) {
        const int32_t *own = output + $firsts;
        int32_t s = ${name}_times(${name}_down(own[0], 8), $stretches) + $offsets;"""
_ROUND = "        if ($rounded) s = ${name}_down(s, 1);"
_CHOOSE = """\
        size_t best = 0;
        for (size_t j = 1; j < $choices; j++) if (own[j] > own[best]) best = j;
        if ($choices) s = $lows + (int32_t)best;"""
_LIMIT = "        s = s < $lows ? $lows : s > $highs ? $highs : s;"


class WholePolicy:
    """Computes what a policy's C function does. It holds whole numbers as floats.

    Attributes:
        output: The output function, which is a table; None if the actions come from the sums.
        form, lows, highs: The fixed-point form of the action's numbers, and their limits in it.
    """

    def __init__(self, network: Network, scaling: Scaling | None, actions: Space) -> None:
        output = network.output_or(default_output(actions))
        self.mapping = mapping = mapping_of(actions, output)
        self.rounded, offsets, gains = mapping[:, ROUNDED] > 0, *mapping[:, [OFFSET, GAIN]].T
        if output == "softmax" and not mapping[:, CHOICES].all():
            raise InputError("With bits, a softmax serves only choices. Leave the output to None.")
        if np.any(self.rounded & (np.abs(offsets) + gains >= _LARGEST_ACTION)):
            raise InputError(
                f"With bits, a whole action must lie within {_LARGEST_ACTION:,}. Use a real one."
            )
        self.output = None if output in ("identity", "softmax") else output
        self._stairs = table_of(output, network.bits) if self.output else None
        self.scaler, self._step = input_scaler(scaling, network.n_inputs), whole_step(network)
        # A whole action is computed in halves, so that adding 1 and halving rounds it.
        self.stretcher = stretcher = OutputScaler(offsets, gains)
        stretcher.gains = np.where(self.rounded, np.rint(2 * gains), stretcher.gains)
        stretcher.offsets = np.where(self.rounded, np.rint(2 * offsets) + 1, stretcher.offsets)
        self.form = FixedPoint(*(np.where(self.rounded, 0, x) for x in stretcher.form))
        with np.errstate(over="ignore"):
            lows, highs = np.ldexp(mapping[:, [LOW, HIGH]].T - self.form.origins, self.form.shifts)
        if lows.max() > LARGEST_WHOLE or highs.min() < -LARGEST_WHOLE:
            raise InputError(f"With bits, {output!r} outputs cannot reach an action. Use 'tanh'.")
        self.lows = within(np.ceil(lows), LARGEST_WHOLE)
        self.highs = np.maximum(within(np.floor(highs), LARGEST_WHOLE), self.lows)
        self._firsts, self._shares = mapping[:, OUTPUT].astype(int), 1 - self.rounded / 2
        spans = enumerate(mapping[:, [OUTPUT, CHOICES]].astype(int).tolist())
        self._choices = [(k, slice(first, first + count)) for k, (first, count) in spans if count]
        self._is_all_choices = bool(mapping[:, CHOICES].all())
        self._fault = 0.0 if np.isfinite(network.weights).all() else np.nan

    def action(self, inputs: Floats) -> Floats:
        """Return the C function's action, (..., numbers), for its inputs, (..., inputs)."""
        outputs = self._step(self.scaler.units(inputs))
        if self._stairs:
            outputs = stepped(outputs, *self._stairs)
        action = outputs.take(self._firsts, axis=-1)
        if not self._is_all_choices:
            action = np.floor(self.stretcher.wholes(action) * self._shares)
            action = np.minimum(np.maximum(action, self.lows), self.highs)
        for k, own in self._choices:
            action[..., k] = self.lows[k] + outputs[..., own].argmax(axis=-1)
        return action

    def real_action(self, observation: Floats) -> Floats:
        """Return the action's real numbers for raw ones, (inputs,). A NaN weight makes them NaN."""
        action = self.action(self.scaler.form.whole(observation)) + self._fault
        return action if self._is_all_choices else self.form.real(action)


class WholePolicyExport(WholeExport):
    """The C file of a `Policy` whose network has `bits`."""

    def __init__(self, network: Network, observations: Space, actions: Space) -> None:
        self._whole = whole = WholePolicy(network, network.scaling, actions)
        self._description, columns = described(observations, actions), np.arange(network.n_inputs)
        super().__init__(network, whole.scaler, columns, np.full_like(columns, -1), whole.output)
        choices, lows, stretcher = whole.mapping[:, CHOICES], whole.lows, whole.stretcher
        scaling = {"stretches": stretcher.gains, "offsets": stretcher.offsets}
        self.body.insert(0, f"    int32_t output[{network.n_outputs}];\n    output[0] = 0;")
        firsts = whole.mapping[:, OUTPUT]
        self.body.append(self.filled(_ACTION, count=len(firsts), firsts=firsts, **scaling))
        if np.any(whole.rounded & (choices == 0)):
            self.body.append(self.filled(_ROUND, rounded=whole.rounded * 1))
        if choices.any():
            self.body.append(self.filled(_CHOOSE, choices=choices, lows=lows))
        self.body.append(self.filled(_LIMIT, lows=lows, highs=whole.highs))
        self.body.append(self.filled(STORE, array="action", place="k"))

    def parts(self, name: str) -> tuple[list[str], list[str], str]:
        forms = {"OBSERVATION": self._whole.scaler.form, "ACTION": self._whole.form}
        lines, macros = [*self._description, "", f"Call {name}_act at each step."], []
        for kind, form in forms.items():
            lines.append(f"Each number of the {kind.lower()} is rounded to a whole number, as")
            lines += [f"  {k}: {form_in_words(form, k)}" for k in range(len(form.shifts))]
            macros += [f"#define ${{NAME}}_{kind}S {len(form.shifts)}", *form_macros(kind, form)]
        return lines, macros, "void ${name}_act(const int32_t *input, int32_t *action)"
