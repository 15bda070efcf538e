"""The name of every slot that grnscape writes."""

from dataclasses import dataclass
from typing import TypeGuard

from anndata import AnnData

FORMAT_VERSION = 2

# In the ``uns`` of the ATAC modality.
PEAK_GENE = "grnscape_peak_gene"
PEAK_TF = "grnscape_peak_tf"


@dataclass(frozen=True)
class Slots:
    """What every method stores. `key` itself names the entries in ``uns``, ``varp`` and the main matrices."""

    key: str

    def __post_init__(self) -> None:
        if not isinstance(self.key, str) or not self.key or "/" in self.key:
            raise ValueError(f"A result's key must be a name without '/', to survive saving. Got {self.key!r}.")

    @property
    def embedding(self) -> str:
        """In ``obsm``: a dense row for each cell."""
        return f"X_{self.key}"

    @property
    def fingerprint(self) -> str:
        """In ``obs``: which fit each cell came from."""
        return f"{self.key}_fit"


class CespgrnSlots(Slots):
    """Slots of ``tl.cespgrn``."""

    @property
    def converged(self) -> str:
        """In ``obs``: whether every solve behind the cell's network converged."""
        return f"{self.key}_converged"

    @property
    def sample_size(self) -> str:
        """In ``obs``: the effective number of cells behind the cell's network."""
        return f"{self.key}_ess"

    @property
    def population(self) -> str:
        """In ``obs``: the cells that could borrow from one another."""
        return f"{self.key}_population"


class GgeraphfSlots(Slots):
    """Slots of ``tl.ggeraphf``."""

    @property
    def scores(self) -> str:
        """In ``obsm``: cell weights normalised by the cell's budget."""
        return f"{self.key}_scores"

    @property
    def module(self) -> str:
        """In ``var``: each gene's block."""
        return f"{self.key}_module"

    @property
    def specificity(self) -> str:
        """In ``varm``: how specific each gene is to each factor."""
        return f"{self.key}_specificity"

    @property
    def batch_effects(self) -> str:
        """In ``varm``: what each batch multiplies each gene by."""
        return f"{self.key}_batch_effects"

    @property
    def input_graph(self) -> str:
        """In ``varp``: the 0/1 graph that was fitted."""
        return f"{self.key}_input"

    @property
    def draws(self) -> str:
        """In ``obsm`` and ``varm``: a sampler's draws of W and H."""
        return f"{self.key}_draws"

    @property
    def interval(self) -> str:
        """In ``obsm`` and ``varm``: a sampler's credible intervals for W and H."""
        return f"{self.key}_interval"


class FindingSlots(Slots):
    """Slots of the tools that read the fit under `key`."""

    def of(self, tool: str) -> str:
        """In ``uns``: the result of ``tl.rewiring``, ``tl.differential`` or ``tl.hubs``."""
        return f"{self.key}_{tool}"

    def enrichment(self, of: str) -> str:
        """In ``uns``: the result of ``tl.enrich`` for hubs, modules or factors."""
        return f"{self.key}_{of}_enrichment"

    @property
    def hubs_run(self) -> str:
        """In ``obs``: the fit and the threshold behind each cell's rows of `strength` and `n_targets`."""
        return f"{self.key}_hubs_run"

    @property
    def strength(self) -> str:
        """In ``obsm``: the total absolute weight of each gene's edges."""
        return f"{self.key}_strength"

    @property
    def n_targets(self) -> str:
        """In ``obsm``: the number of each gene's edges above a threshold."""
        return f"{self.key}_n_targets"


def is_result(entry: object, tool: str) -> TypeGuard[dict]:
    """Whether `tool` wrote this entry of ``uns``."""
    return isinstance(entry, dict) and entry.get("tool") == tool


def results_of(adata: AnnData, tool: str) -> dict[str, dict]:
    """Return every result of `tool` by its key in ``uns``, unchecked."""
    return {key: entry for key, entry in adata.uns.items() if is_result(entry, tool)}


def missing_result(adata: AnnData, key: str, *tools: str) -> KeyError:
    """Return the error for a `key` that finds no result of these `tools`."""
    tool = key if key in tools else tools[0]
    keys = [name for each in tools for name in results_of(adata, each) if each == tool or key not in tools]
    remedy = f"Pass one of {keys} as `key`." if keys else f"Run `tl.{tool}` first."
    return KeyError(f"No result of `tl.{tool}` for {key!r}. {remedy}")


def has_changed(result: dict, name: str, now: object) -> bool:
    """Whether a result recorded something about its input that is now different."""
    return bool(result.get(name, now) != now)


def require_known_format(result: dict, what: str) -> None:
    """Refuse what a later grnscape stored."""
    if (version := result["format_version"]) > FORMAT_VERSION:
        raise ValueError(
            f"{what} has the newer format {version}, and this grnscape reads up to {FORMAT_VERSION}. Upgrade grnscape."
        )


def require_free_key(adata: AnnData, slots: Slots, tool: str) -> None:
    """Refuse a key under which a fit would overwrite something other than an earlier fit by `tool`."""
    earlier = adata.uns.get(slots.key)
    is_fit = earlier.get("tool") == tool if isinstance(earlier, dict) else slots.fingerprint in adata.obs
    places = adata.uns, adata.obsm, adata.varm, adata.varp
    taken = slots.embedding in adata.obsm or any(slots.key in place for place in places)
    if taken and not is_fit:
        raise ValueError(f"The key {slots.key!r} already holds something else. Pass another `key_added`.")


def stored_result(adata: AnnData, slots: Slots, *tools: str) -> dict:
    """Return ``uns[key]`` once sure that one of `tools` wrote it, in a known format, for all of these cells."""
    result = adata.uns.get(slots.key)
    tool = next((each for each in tools if is_result(result, each)), slots.key if slots.key in tools else tools[0])
    if not is_result(result, tool):
        if slots.fingerprint in adata.obs and result is None:
            raise KeyError(f"uns[{slots.key!r}] was dropped, as `anndata.concat` does. Run `tl.{tool}` again.")
        raise missing_result(adata, slots.key, *tools)
    require_known_format(result, f"uns[{slots.key!r}]")
    if slots.fingerprint not in adata.obs:
        raise KeyError(f"obs[{slots.fingerprint!r}], which ties cells to their fit, is gone. Run `tl.{tool}` again.")
    if (adata.obs[slots.fingerprint] != result["fingerprint"]).any():
        raise ValueError(
            f"Some cells come from another fit than uns[{slots.key!r}], as after concatenating fits. "
            f"Run `tl.{tool}` on the joined data."
        )
    return result
