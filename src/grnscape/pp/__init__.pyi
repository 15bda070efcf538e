from ._motifs import link_motifs as link_motifs
from ._peaks import link_peaks as link_peaks
