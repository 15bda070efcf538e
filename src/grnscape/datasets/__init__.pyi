from ._h1 import h1_multiome as h1_multiome
from ._multiome import simulate_multiome as simulate_multiome
from ._pbmc import pbmc as pbmc
from ._public import drosophila as drosophila
from ._public import mesc as mesc
from ._regulons import simulate_regulons as simulate_regulons
from ._rewiring import simulate_rewiring as simulate_rewiring
