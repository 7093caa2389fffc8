"""Object stores: S3, Azure and GCS, configured by their usual environment variables."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta
from typing import TYPE_CHECKING

from agentfootprint.core.errors import FootprintError
from agentfootprint.core.extras import require

if TYPE_CHECKING:
    from obstore.store import ObjectStore

_SCHEMES = ("s3://", "az://", "gs://")


def is_bucket_url(text: object) -> bool:
    return isinstance(text, str) and text.startswith(_SCHEMES)


def open_bucket(url: str) -> "ObjectStore":
    require("obstore", "cloud")
    from obstore.store import from_url

    with bucket_errors(url):
        return from_url(
            url,
            # Plain HTTP is used only where the user's own endpoint setting asks for it.
            client_options={"timeout": "10m", "connect_timeout": "5s", "allow_http": True},
            retry_config={"max_retries": 3, "retry_timeout": timedelta(seconds=30)},
        )


@contextmanager
def bucket_errors(url: str) -> Iterator[None]:
    from obstore.exceptions import AlreadyExistsError, BaseError

    try:
        yield
    except AlreadyExistsError:
        raise FileExistsError(url) from None
    except BaseError as error:
        raise FootprintError(f"Cannot use {url}: {str(error).splitlines()[0]}") from None
