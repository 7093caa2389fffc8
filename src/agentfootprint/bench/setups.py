"""A row of the benchmark: a framework, or a named variant of one, at a set of pins or a release."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

from agentfootprint.bench.coding_agents.npm import resolve_npm_release
from agentfootprint.bench.releases import resolve_release
from agentfootprint.core.errors import UsageError
from agentfootprint.core.plugins import load_plugin, plugin_names
from agentfootprint.frameworks.framework import Framework, PaperFigures, Variant

_PAPER, _CURRENT, _RELEASE = "paper", "current", "release"


@dataclass(frozen=True, kw_only=True)
class PinnedFramework:
    """A framework or one of its variants, with the set of pins that it runs on."""

    name: str
    framework: Framework
    pins: str
    """Those that it runs on, which may not be those that were asked for."""
    variables: Mapping[str, str]
    """For the sandbox: the framework's own, and those that select the variant."""
    needs_postgres: bool
    paper: PaperFigures | None
    """Only where this is the very configuration that the paper measured."""

    def __reduce__(self) -> tuple[object, ...]:
        """Pickle it by name, since another machine keeps the framework's files elsewhere."""
        return pin_framework, (self.name, self.pins, self.framework.release_pins)


def pin_framework(name: str, pins: str, release_pins: str | None = None) -> PinnedFramework:
    """Look up a framework, and choose the pins that it runs on.

    `name` is a framework's, as in "langgraph", or a variant's, as in "langgraph:delta".
    Either may end in a release, as in "langgraph==1.0.0". That is resolved here, unless
    `release_pins` holds the outcome already.
    """
    configuration, has_release, version = name.partition("==")
    base, has_variant, variant_name = configuration.partition(":")
    framework = load_plugin("frameworks", base, Framework)
    variant, variables = Variant(), dict(framework.variables)
    if has_variant:
        variant = _find_variant(base, framework, variant_name)
        variables |= {"FOOTPRINT_VARIANT": variant_name, **variant.variables}
        framework = replace(framework, further_pins=variant.further_pins or framework.further_pins)

    available = framework.pin_files
    if pins == _PAPER and _PAPER not in available and _CURRENT in available:
        pins = _CURRENT
    elif pins in available:
        pins = variant.pins or pins
    framework = replace(framework, release_pins=release_pins)
    framework.requirements(pins)  # Unknown pins are refused before any work is done.
    if has_release:
        resolve = resolve_npm_release if framework.coding_agent else resolve_release
        release_pins = release_pins or resolve(framework, pins, version)
        framework, pins = replace(framework, release_pins=release_pins), _RELEASE
    return PinnedFramework(
        name=name,
        framework=framework,
        pins=pins,
        variables=variables,
        needs_postgres=variant.needs_postgres,
        paper=framework.paper if pins == _PAPER and not has_variant else None,
    )


def default_frameworks(pins: str) -> list[str]:
    """The built-in frameworks that have these pins.

    A coding agent, or another package's framework, runs only when named.
    """
    frameworks = {
        name: load_plugin("frameworks", name, Framework)
        for name in plugin_names("frameworks", distribution="agentfootprint")
    }
    names = [
        name
        for name, framework in frameworks.items()
        if pins in framework.pin_files and not framework.coding_agent
    ]
    if not names:
        known = sorted({name for framework in frameworks.values() for name in framework.pin_files})
        raise UsageError(f"There are no pins called {pins!r}. Choose from: {', '.join(known)}.")
    return names


def _find_variant(base: str, framework: Framework, name: str) -> Variant:
    if name in framework.variants:
        return framework.variants[name]
    choices = ", ".join([base, *(f"{base}:{known}" for known in sorted(framework.variants))])
    raise UsageError(f"{base} has no variant called {name!r}. Choose from: {choices}.")
