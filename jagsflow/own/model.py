"""A user's own BUGS model as a program: read, checked and made ready to run."""

from collections.abc import Collection, Iterable, Mapping
from os import PathLike
from typing import Any

from jagsflow.bugs.distributions import COARSENING
from jagsflow.bugs.program import Program, Source
from jagsflow.bugs.samplers import module_of
from jagsflow.core.arrays import Floats
from jagsflow.core.errors import ModelError, Note, listing, suggest, warn
from jagsflow.own import glm
from jagsflow.own.checks.data import check_model
from jagsflow.own.choice import choose
from jagsflow.own.graph.graph import Graph
from jagsflow.own.inits.given import GENERATOR_KEYS, OwnStart, inits_by_chain
from jagsflow.own.modules import chosen_modules
from jagsflow.own.parsed import OwnModel
from jagsflow.own.source import OwnSource
from jagsflow.own.text import read_code, tagged_monitors
from jagsflow.own.winbugs import with_censoring
from jagsflow.sampling.settings import Settings

FORMS = ("auto", "written")


def prepare(
    model: Program | str | PathLike[str],
    data: Any = None,
    inits: Any = None,
    monitor: str | Iterable[str] | None = None,
    *,
    chains: int,
    seed: int | None,
    check: bool = True,
    form: str = "written",
    modules: str | Iterable[str] | None = None,
    settings: Settings | None = None,
) -> Program:
    """Settle a user's model, data, initial values and monitors for the runner.

    With `form="auto"` it is the fastest equivalent program for a fit with those `settings`, or for
    converging. `modules=None` leaves them to the model's tags and to `rjags.load_module`, and lets
    that form try glm.
    """
    if form not in FORMS:
        raise ModelError(f"A BUGS model has no form {form!r}. {suggest(str(form), FORMS)}")
    if isinstance(earlier := model, Program):  # to run again, with some of its parts replaced
        monitor = earlier.monitor if monitor is None else monitor
        modules = ([*map(module_of, earlier.modules)] or None) if modules is None else modules
        own = earlier.source.model if isinstance(earlier.source, OwnSource) else None
        if inits is data is None:
            inits = _given(earlier, chains) if own else earlier.inits(chains, seed)
        model, form = (own.code, form) if own else (earlier.code, "written")
        data = {**(own.used_data if own else earlier.data), **({} if data is None else data)}
    assert not isinstance(model, Program)
    code = read_code(model)
    chosen = chosen_modules(code, modules)
    written = OwnModel(code, data)
    given = inits_by_chain(inits, chains)
    drawn = written.with_data_drawn(seed)
    own, notes = with_censoring(drawn)
    variables = {*own.variables, *(written.syntax.variables if written.syntax else ())}
    notes += check_model(own, given) if check else [Note("All checks skipped, as asked.")]
    settable = {*variables, *GENERATOR_KEYS}
    _warn_unused("data", [] if data is None else data.keys(), variables)
    _warn_unused("initial values", [name for one in given for name in one], settable)
    start = OwnStart(own, [{name: one[name] for name in one if name in settable} for one in given])
    names = _monitors(own, tagged_monitors(code), monitor)
    source = OwnSource(code, own, names, chosen, tuple(sorted(own.data.keys() - drawn.data.keys())))
    _ = source.nodes  # refuses a bad name now, not after the warm-up
    program = Program(
        own.code, own.used_data, names, start, source, tuple(notes), chosen, "written"
    )
    if "glm" in chosen:
        program = glm.vetted(program, start.pilot_seed(seed))
    try_glm = modules is None and "glm" not in chosen
    return choose(program, form, start.pilot_seed(seed), settings or Settings(0, chains), try_glm)


def record(source: Source) -> dict[str, Any]:
    """What a saved fit needs of its source besides the program, as plain values and arrays."""
    assert isinstance(source, OwnSource)
    saved: dict[str, Any] = {"written": source.written}
    saved |= {"modules": list(source.modules), "added": list(source.added)}
    if source.rewritten:
        saved["model"] = {"code": source.model.code, "data": source.model.used_data}
    return saved


def restore(code: str, data: dict[str, Floats], monitor: tuple[str, ...], saved: dict) -> Source:
    """The source of a saved program. `saved` is its `record`, which format 1 leaves empty."""
    model = OwnModel(**saved["model"]) if "model" in saved else OwnModel(code, data)
    modules, added = (tuple(saved.get(name, ())) for name in ("modules", "added"))
    rewritten = (code, data) if "model" in saved else None
    return OwnSource(saved.get("written", code), model, monitor, modules, added, rewritten)


def _given(program: Program, chains: int) -> list[Mapping[str, Any]] | None:
    """The initial values that its user gave, which a saved program no longer has."""
    given = program.start.given if isinstance(program.start, OwnStart) else ()
    return [given[chain % len(given)] for chain in range(chains)] if given else None


def _monitors(
    model: OwnModel, tagged: list[str], asked: str | Iterable[str] | None
) -> tuple[str, ...]:
    """Tags add to those asked for, as in runjags."""
    if asked is None:
        asked = _parameter_names(model.graph) if model.graph and not tagged else []
    if not (names := [*([asked] if isinstance(asked, str) else asked), *tagged]):
        raise ModelError("There is no parameter to monitor. Name the nodes to keep with monitor=.")
    return tuple(dict.fromkeys(names))


def _parameter_names(graph: Graph) -> list[str]:
    """The unobserved stochastic variables, less the responses with censored or missing rows."""
    relations = [relation for relation in graph.syntax.model.relations if relation.distribution]
    unread = {relation.target.name for relation in graph.skipped} - graph.data.keys()
    free = {*graph.names(graph.free), *unread}
    unobserved = [name for name in dict.fromkeys(r.target.name for r in relations) if name in free]
    coarse = [plate for plate in graph.random if plate.relation.distribution in COARSENING]
    codes = {plate.name for plate in coarse}
    censored = graph.sources(term for plate in coarse for term in plate.arguments[:1])

    def is_response(name: str) -> bool:
        if name not in graph.cells:
            return False
        cells, own = graph.cells[name], {name, *codes}
        others = [plate for plate in graph.random if plate.name not in own]
        has_children = graph.parents(graph.informative, others)[cells].any()
        if graph.observed[cells].any():
            return bool(censored[cells].any() or not has_children)
        return bool(censored[cells].any() and not has_children and cells.size > 1)

    parameters = [name for name in unobserved if name not in codes and not is_response(name)]
    return parameters or unobserved


def _warn_unused(kind: str, names: Iterable[str], known: Collection[str]) -> None:
    if unused := [name for name in dict.fromkeys(names) if name not in known]:
        warn(f"Unused {kind}: {listing(unused)}. The model has no variable of that name.")
