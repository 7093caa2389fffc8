"""What every provider's APIs share, as far as the proxy is concerned."""

from agentfootprint.model.protocols.wire_format import ApiRequest, JsonObject, ReplyProgress
from agentfootprint.model.upstream import Temperature


class PassedApi:
    """The defaults of a `WireFormat`: replies bring their counts unasked, and nothing is recorded.

    Args:
        takes_model: Whether the model of `bench --model` replaces the one that a call names.
    """

    end_of_stream: bytes | None = None

    def __init__(
        self, method: str, route: str, *, takes_model: bool = False, is_side_call: bool = False
    ) -> None:
        self.method = method
        self.route = route
        self.takes_model = takes_model
        self.is_side_call = is_side_call

    def asking_for_usage(self, request: ApiRequest) -> ApiRequest | None:
        return None

    def without_usage(self, event: JsonObject) -> JsonObject | None:
        return event

    def note_progress(self, document: JsonObject, progress: ReplyProgress) -> None:
        progress.has_failed |= bool(document.get("error"))

    def for_recording(self, path: str, body: bytes) -> bytes | None:
        return None


def with_temperature(settings: JsonObject, temperature: Temperature | None) -> JsonObject:
    """A call's settings with the temperature that the user chose, if there is one."""
    if temperature == "none":
        return {name: value for name, value in settings.items() if name != "temperature"}
    return settings if temperature is None else settings | {"temperature": temperature}


def first_count(counts: object, *names: str) -> int | None:
    """The count under the first of `names` that has one."""
    if isinstance(counts, dict):
        for name in names:
            if isinstance(count := counts.get(name), int) and count >= 0:
                return count
    return None
