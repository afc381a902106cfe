"""The end of each kind of symbol, and then C in the form that Cython writes."""

import sys
from pathlib import Path

SYMBOLS = [
    "pf_4shop_4cart_5Table_2rows",
    "gb_4shop_4cart_2generator",
    "tp_new_4shop_4cart_Table",
    "fuse_0_1__pyx_f_4shop_4cart_total",
]
GENERATED = """
/* "shop/cart.pyx":3
static PyObject *__pyx_pf_4shop_4cart_5Table_2rows(PyObject *self) {
  gen = __Pyx_Generator_New((__pyx_coroutine_body_t) __pyx_gb_4shop_4cart_2generator, 0);
  /* "shop/parts.pxi":9
static PyObject *__pyx_gb_4shop_4cart_2generator(PyObject *sent) {
  /* "shop/cart.pyx":4
"""
for symbol in SYMBOLS:
    Path(sys.argv[1], symbol).write_text(symbol + GENERATED)
