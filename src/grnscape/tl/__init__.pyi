from ._cespgrn import cespgrn as cespgrn
from ._differential import differential as differential
from ._enrich import enrich as enrich
from ._ggeraphf import ggeraphf as ggeraphf
from ._hubs import hubs as hubs
from ._project import project as project
from ._rewiring import rewiring as rewiring
from ._stability import stability as stability
