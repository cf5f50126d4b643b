"""Any RPC by its name."""

import json

from contextd import requests
from contextd.v1 import service_pb2

METHODS = service_pb2.DESCRIPTOR.services_by_name["ContextService"].methods_by_name
KEY = {"user_id": "安娜", "session_id": "s1"}


def request_for(method, **fields):
    return requests.request_for(method, fields)


def call(client, method, **fields):
    return client.call(method, fields)


def texts(client, **key):
    """Of every message in the session."""
    said, token = [], ""
    while True:
        page = call(client, "ListMessages", page_size=1000, page_token=token, **key)
        said += [message["content"] for message in json.loads(page.messages_json)]
        if not (token := page.next_page_token):
            return said
