"""Classical machine learning for real tables, with the working shown in English or Chinese."""

import lazy_loader

__version__ = "0.2.0"

# Names load on first use, so that `haogua --help` doesn't wait for scikit-learn and Numba.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
