"""A pytest plugin that records the calls that NumPy's installed tests make of some functions.

It appends each to the file `$CALLS_FILE`, as a pickle of the name, the arguments and the keywords.
"""

import functools
import os
import pickle
import sys

import numpy as np

# For each file of NumPy's tests: a `-k` expression, and the functions to record.
SOURCES = {
    "lib.tests.test_function_base": (
        "Average or Trapezoid or Insert or Delete or Median or Quantile or Percentile or Bincount "
        "or Interp or Gradient or Select or Meshgrid or Rot90",
        "average trapezoid insert delete median quantile percentile bincount interp gradient "
        "select meshgrid rot90",
    ),
    "lib.tests.test_nanfunctions": (
        "",
        "nansum nanmean nanmin nanmax nancumsum nanvar nanargmax nanmedian nanquantile",
    ),
    "lib.tests.test_type_check": ("NanToNum", "nan_to_num"),
    "lib.tests.test_arraypad": ("", "pad"),
    "lib.tests.test_histograms": ("not Histogramdd", "histogram"),
    "lib.tests.test_arraysetops": ("", "isin union1d intersect1d setdiff1d unique_all ediff1d"),
    "lib.tests.test_shape_base": (
        "Tile or Stack or Split",
        "tile column_stack dstack split array_split hsplit",
    ),
    "lib.tests.test_twodim_base": ("", "diag tril triu fliplr"),
    "_core.tests.test_numeric": (
        "close or Correlate or Convolve or TestRoll or Comparisons",
        "isclose allclose correlate convolve roll array_equal",
    ),
    "lib.tests.test_index_tricks": ("Ravel", "unravel_index ravel_multi_index"),
    "lib.tests.test_stride_tricks": ("Sliding", "lib._stride_tricks_impl.sliding_window_view"),
    "linalg.tests.test_linalg": ("TestNormSingle or TestNormInt64", "linalg.norm"),
    "_core.tests.test_multiarray": ("TestLexsort or TestVdot", "lexsort vdot"),
}


def owner_of(name):
    """The module that holds a function, and its name there."""
    *path, last = name.split(".")
    return functools.reduce(getattr, path, np), last


def _recording(name, function):
    @functools.wraps(function)
    def record(*given, **named):
        if "test" in sys._getframe(1).f_globals["__name__"].rpartition(".")[2]:
            try:
                pickled = pickle.dumps((name, given, named))
            except Exception:  # an argument of a class that a test has defined
                pickled = b""
            with open(os.environ["CALLS_FILE"], "ab") as file:
                file.write(pickled * (len(pickled) < 1 << 16))
        return function(*given, **named)

    return record


def pytest_configure():
    for name in os.environ["CALLS_OF"].split():
        module, last = owner_of(name)
        setattr(module, last, _recording(name, getattr(module, last)))
