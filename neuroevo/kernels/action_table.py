"""The columns of a table that turns outputs into an action. This does not import Numba.

A row gives one component. If it has CHOICES, that is LOW plus the place of the largest of so many
outputs, from OUTPUT on. Otherwise it is OFFSET + GAIN x that output, to the nearest whole number if
ROUNDED, and kept from LOW to HIGH.
"""

OUTPUT, CHOICES, OFFSET, GAIN, ROUNDED, LOW, HIGH = range(7)
