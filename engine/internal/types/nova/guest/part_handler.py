#part-handler
"""Saves data parts where heat-cfntools and os-collect-config look. Runs on Python 2 and 3."""

import os

DIRECTORIES = ("/var/lib/heat-cfntools", "/var/lib/cloud/data")


def list_types():
    return ["text/x-cfninitdata"]


def handle_part(data, content_type, filename, payload):
    if content_type not in list_types():
        return
    if not isinstance(payload, bytes):
        payload = payload.encode("utf-8")
    for directory in DIRECTORIES:
        if not os.path.isdir(directory):
            os.makedirs(directory, 0o700)
        path = os.path.join(directory, os.path.basename(filename))
        # The parts hold credentials.
        with os.fdopen(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600), "wb") as out:
            out.write(payload)
