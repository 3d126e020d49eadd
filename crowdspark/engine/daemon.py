"""Spark's Python daemon, for a session that crowdspark starts itself.

Spark has its workers import pyspark from a zip that holds no bytecode, so each one compiles it
again. Where the workers run this same Python, the installed package is the same and is compiled.
"""

import runpy
import sys

if __name__ == "__main__":
    sys.path[:] = [path for path in sys.path if not path.endswith(("pyspark.zip", ".jar"))]
    runpy.run_module("pyspark.daemon", run_name="__main__")
