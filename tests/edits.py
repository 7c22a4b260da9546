"""Ways in which a task's function can reach a number. An edit changes 11 into 12.

`K` in a name stands for the case's own letters, so that all can share a folder.
"""

TASK = """
from neuroevo import Fitness, Network
from neuroevo_experiments import Setting

def task(seed):
    return Setting(Network([1, 1]), Fitness(lambda network: float(value())))
"""
HELPER = "def get():\n    return 11"
ENVIRONMENT = """
import gymnasium, numpy as np
class Game(gymnasium.Env):
    observation_space = gymnasium.spaces.Box(-1, 1, (1,))
    action_space = gymnasium.spaces.Discrete(2)
    def __init__(self, reward=11):
        self.reward = reward
    def reset(self, seed=None, options=None):
        super().reset(seed=seed)
        return np.zeros(1, np.float32), {}
    def step(self, action):
        return np.zeros(1, np.float32), -self.reward, True, False, {}
"""
PLAYED = """
from neuroevo import Control
def value():
    return Control(ID).evaluate(Network([1, 2]).initialized(0))
"""


def returning(expression, *before):
    return "\n".join([*before, "def value():", f"    return {expression}"])


# These work in a script too.
IN_ONE_FILE = {
    "a literal": returning("11"),
    "a constant": returning("N", "N = 11"),
    "a derived constant": returning("M", "N = 11", "M = N * 1.0"),
    "an array": returning("A[1]", "import numpy as np", "A = np.array([0, 11])"),
    "a nested dictionary": returning("D['a']['b']", "D = {'a': {'b': 11}}"),
    "a helper": returning("get()", HELPER),
    "a default": returning("get()", "def get(n=11): return n"),
    "a keyword's default": returning("get()", "def get(*, n=11): return n"),
    "a lambda": returning("get()", "other, get = lambda: 5, lambda: 11"),
    "a closure": returning("get()", "def make(n): return lambda: n", "get = make(11)"),
    "a partial": returning("get()", "from functools import partial", "get = partial(max, 11, 0)"),
    "a table of functions": returning("TABLE['get']()", HELPER, "TABLE = {'get': get}"),
    "a method": returning("A().get()", "class A:\n    def get(self): return 11"),
    "a base class": returning(
        "B().get()", "class A:\n    def get(self): return 11", "class B(A): pass"
    ),
    "a class attribute": returning("A.n", "class A:\n    n = 11"),
    "a property": returning("A().n", "class A:\n    @property\n    def n(self): return 11"),
    "a static method": returning(
        "A.get()", "class A:\n    @staticmethod\n    def get(): return 11"
    ),
    "a special method": returning("A()[0]", "class A:\n    def __getitem__(self, k): return 11"),
    "an object's attribute": returning("a.n", "class A: pass", "a = A()", "a.n = 11"),
    "a dataclass's factory": returning(
        "A().n",
        "from dataclasses import dataclass, field",
        "@dataclass\nclass A:\n    n: int = field(default_factory=lambda: 11)",
    ),
    "a named tuple's default": returning(
        "A().n", "from typing import NamedTuple", "class A(NamedTuple):\n    n: int = 11"
    ),
    "an enum": returning("A.N.value", "import enum", "class A(enum.Enum):\n    N = 11"),
    "a decorator": returning(
        "get()", "def scaled(f): return lambda: 11 * f()", "@scaled\ndef get(): return 1"
    ),
    "under a decorator": returning("get()", "def same(f): return lambda: f()", "@same", HELPER),
    "under a cache": returning("get()", "import functools", "@functools.cache", HELPER),
    "under compiled": returning("get()", "from neuroevo import compiled", "@compiled", HELPER),
    "a constant of compiled code": returning(
        "get()", "from neuroevo import compiled", "N = 11", "@compiled\ndef get(): return N"
    ),
    "under Numba": returning("get()", "import numba", "@numba.njit", HELPER),
    "vectorised": returning("get(0)", "import numpy as np", "get = np.vectorize(lambda x: 11)"),
    "by globals()": returning("globals()['g' + 'et'.lower()]()", HELPER),
    "by eval": returning("eval('n + 0')", "n = 11"),
    "a cache's first content": returning("D.setdefault('n', 0)", "D = {'n': 11}"),
    "a table that is also filled": returning("D.setdefault('n', 0)", "N = 11", "D = {'n': N}"),
    "a table filled elsewhere": returning("D.setdefault('n', 0)", "D = {}", "D.update(n=11)"),
    "an object that hides its state": returning("P.pattern", "import re", "P = re.compile('11')"),
    "a cached static method": returning(
        "A.get()",
        "import functools",
        "class A:\n    @staticmethod\n    @functools.cache\n    def get(): return 11",
    ),
    "a function's attribute": returning("get()", "def get(): return get.n", "get.n = 11"),
    "a partial of a decorated function": returning(
        "get()",
        "import functools as f",
        "@f.cache\ndef same(n): return n",
        "get = f.partial(same, 11)",
    ),
    "an implementation that is dispatched to": returning(
        "get(0)",
        "import functools",
        "@functools.singledispatch\ndef get(x): return 0",
        "@get.register(int)\ndef _(x): return 11",
    ),
    "a pydantic default": returning(
        "A().n", "import pydantic", "class A(pydantic.BaseModel):\n    n: int = 11"
    ),
    "a subclass that is looked up": returning(
        "A.__subclasses__()[0].n", "class A: pass", "class B(A):\n    n = 11"
    ),
    "a metaclass": returning("A.n", "class M(type):\n    n = 11", "class A(metaclass=M): pass"),
    "a dictionary's order": returning("next(iter(D))", "D = {11: 0, 23 - 11: 0}"),
    "a class from DEAP's creator": returning(
        "creator.NK.n", "from deap import creator", "creator.create('NK', object, n=11)"
    ),
    "a registered environment": ENVIRONMENT
    + PLAYED
    + "ID = 'GameK-v0'\ngymnasium.register(ID, Game)",
}

IN_OTHER_FILES = {
    "an imported function": (returning("get()", "from helperK import get"), {"helperK.py": HELPER}),
    "an imported constant": (returning("N", "from helperK import N"), {"helperK.py": "N = 11"}),
    "a star import": (returning("get()", "from helperK import *"), {"helperK.py": HELPER}),
    "a package's module": (
        returning("pkgK.steps.get()", "import pkgK.steps"),
        {"pkgK/__init__.py": "", "pkgK/steps.py": HELPER},
    ),
    "a relative import": (
        returning("pkgK.get()", "import pkgK"),
        {
            "pkgK/__init__.py": "from .a import get",
            "pkgK/a.py": "from .b import get",
            "pkgK/b.py": HELPER,
        },
    ),
    "a package without __init__": (
        returning("a.get()", "from pkgK import a"),
        {"pkgK/a.py": HELPER},
    ),
    "an import in a function": (
        "def value():\n    from helperK import get\n    return get()",
        {"helperK.py": HELPER},
    ),
    "a helper's import in a function": (
        returning("firstK.get()", "import firstK"),
        {
            "firstK.py": "def get():\n    import secondK\n    return secondK.N",
            "secondK.py": "N = 11",
        },
    ),
    "by getattr": (
        returning("getattr(helperK, 'GET'.lower())()", "import helperK"),
        {"helperK.py": HELPER},
    ),
    "a module named at run time": (
        returning("importlib.import_module(''.join(['help', 'erK'])).get()", "import importlib"),
        {"helperK.py": HELPER},
    ),
    "a patch by another module": (
        returning("helperK.N", "import helperK, patchK"),
        {"helperK.py": "N = 0", "patchK.py": "import helperK\nhelperK.N = 11"},
    ),
    "a file that is run": (
        returning("runpy.run_path(__file__.replace('mine', 'run'))['N']", "import runpy"),
        {"runK.py": "N = 11"},
    ),
    "a file read on import": (
        returning(
            "N", "from pathlib import Path", "N = Path(__file__).with_name('nK.txt').read_text()"
        ),
        {"nK.txt": "11"},
    ),
    "a file read during the run": (
        returning(
            "np.loadtxt(HERE + '/' + 'data/nK.txt')",
            "import os, numpy as np",
            "HERE = os.path.dirname(__file__)",
        ),
        {"data/nK.txt": "11"},
    ),
    "a module that is handed over": (
        returning("get(helperK)", "import helperK", "helperK.N = 11", "def get(x): return x.N"),
        {"helperK.py": "N = 0"},
    ),
    "a file read in a thread": (
        returning(
            "ThreadPoolExecutor().submit(lambda: FILE.read_text()).result()",
            "from concurrent.futures import ThreadPoolExecutor",
            "from pathlib import Path",
            "FILE = Path(__file__).with_name('nK.txt')",
        ),
        {"nK.txt": "11"},
    ),
    "an environment's module": (
        f"{PLAYED}\nID = 'gameK:GameK-v0'",
        {"gameK.py": f"{ENVIRONMENT}\ngymnasium.register('GameK-v0', 'gameK:Game')"},
    ),
    "an environment's registration": (
        f"{PLAYED}\nID = 'listK:GameK-v0'",
        {
            "gameK.py": ENVIRONMENT.replace("11", "0"),
            "listK.py": "import gymnasium as g\n"
            "g.register('GameK-v0', 'gameK:Game', kwargs={'reward': 11})",
        },
    ),
}

CASES = {name: (source, {}) for name, source in IN_ONE_FILE.items()} | IN_OTHER_FILES


def write(folder, case, number=11):
    """The case's files. It gives the name of the module that has `task`."""
    letters = "".join(chr(97 + int(digit)) for digit in str(list(CASES).index(case)))
    source, others = CASES[case]
    for name, text in {"mineK.py": TASK + source, **others}.items():
        path = folder / name.replace("K", letters)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text.replace("K", letters).replace("11", str(number)) + "\n")
    return f"mine{letters}"
