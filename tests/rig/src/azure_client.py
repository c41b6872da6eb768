"""Microsoft's own client, for the account of a connection string. Prints JSON."""

import hashlib
import json
import sys
from datetime import UTC, datetime, timedelta

from azure.storage import blob


def signature(connection: str) -> str:
    """A shared access signature that may do anything with blobs and queues."""
    key = blob.BlobServiceClient.from_connection_string(connection).credential
    return blob.generate_account_sas(
        key.account_name,
        key.account_key,
        resource_types="sco",
        permission="rwdlacup",
        expiry=datetime.now(UTC) + timedelta(days=1),
        services="bq",
    )


def blobs(connection: str, name: str) -> dict[str, object]:
    """The MD5 digest, the metadata and the tags of each blob of a container."""
    container = blob.ContainerClient.from_connection_string(connection, name)
    return {
        found.name: {
            "md5": hashlib.md5(container.download_blob(found.name).readall()).hexdigest(),
            "metadata": found.metadata,
            "tags": found.tags,
        }
        for found in container.list_blobs(include=["metadata", "tags"])
    }


def messages(connection: str, name: str) -> list[str]:
    """The texts of the visible messages of a queue."""
    from azure.storage.queue import QueueClient

    queue = QueueClient.from_connection_string(connection, name)
    return [message.content for message in queue.receive_messages()]


COMMANDS = {"signature": signature, "blobs": blobs, "messages": messages}
print(json.dumps(COMMANDS[sys.argv[1]](*sys.argv[2:])))
