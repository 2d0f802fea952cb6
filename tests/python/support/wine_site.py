"""The sitecustomize of the Python under Wine. It mends what Wine 8 does otherwise than Windows."""

import _winapi
import os
import time


def refuse_link(*_, **__):
    raise OSError("Wine would make no link, and say nothing.")


def coarse_time(exact=time.time):
    return round(exact(), 3)


# Wine lacks it, and Python can do without.
vars(_winapi).pop("CopyFile2", None)
# As on a Windows outside its developer mode.
os.symlink = refuse_link
# Dask waits until it has read the same time five times.
time.time = coarse_time
