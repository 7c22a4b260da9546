"""Data sets, studies, plots and the command line.

Names load on first use, so that the command line starts without NumPy, pandas or matplotlib.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
