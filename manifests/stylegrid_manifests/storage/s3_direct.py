"""PUTs that botocore signs but does not send. Its client takes several times the processor time.

Anything but a plain success is left to the client, which knows redirects and errors.
"""

import time
from collections.abc import Mapping
from typing import Any
from urllib.parse import quote, urlsplit
from urllib.request import getproxies, proxy_bypass

import botocore.auth
import botocore.awsrequest
import urllib3
from botocore.httpsession import get_cert_path
from fsspec.asyn import sync

HEADERS = {
    "ContentMD5": "Content-MD5",
    "ContentType": "Content-Type",
    "IfMatch": "If-Match",
    "IfNoneMatch": "If-None-Match",
}
# A role's credentials are renewed at least ten minutes before they expire.
CREDENTIAL_SECONDS = 60
# A store that accepts none of this many needs something that only the client knows.
MAX_FAILURES_IN_A_ROW = 20


class DirectPuts:
    """Takes the address, the region and the credentials from an s3fs file system."""

    def __init__(self, filesystem: Any, bucket: str) -> None:
        self._loop, self._client = filesystem.loop, filesystem.s3
        request = ("put_object", {"Bucket": bucket, "Key": "k"})
        address = urlsplit(sync(self._loop, self._client.generate_presigned_url, *request))
        self._prefix = address._replace(path=address.path[:-1], query="").geturl()
        self._pool = urllib3.PoolManager(
            maxsize=64,
            retries=False,
            timeout=urllib3.Timeout(connect=3, read=30),
            ca_certs=get_cert_path(True),
        )
        proxied = address.scheme in getproxies() and not proxy_bypass(address.netloc)
        self._failures = MAX_FAILURES_IN_A_ROW if proxied or filesystem.anon else 0
        self._signing: tuple[float, Any] = (0, None)

    def _signer(self) -> Any:
        if time.monotonic() > self._signing[0]:
            frozen = sync(self._loop, self._client._get_credentials().get_frozen_credentials)
            signer = botocore.auth.S3SigV4Auth(frozen, "s3", self._client.meta.region_name)
            self._signing = (time.monotonic() + CREDENTIAL_SECONDS, signer)
        return self._signing[1]

    def put(self, key: str, data: bytes, fields: Mapping[str, str]) -> bool:
        """False if the object may not have been written."""
        # urllib3 would resolve dots in the path, and so write another key.
        if self._failures >= MAX_FAILURES_IN_A_ROW or {".", ".."} & set(key.split("/")):
            return False
        headers = {HEADERS[name]: value for name, value in fields.items()}
        url = self._prefix + quote(key, safe="/~")
        request = botocore.awsrequest.AWSRequest("PUT", url, headers, data)
        request.context["payload_signing_enabled"] = False  # the MD5 is signed
        try:
            self._signer().add_auth(request)
            status = self._pool.urlopen(
                "PUT", url, False, body=data, headers=dict(request.headers)
            ).status
        except Exception:  # the client meets the same trouble, and explains it
            status = 0
        if status not in (409, 412, 500, 503):
            self._failures = 0 if status == 200 else self._failures + 1
        return status == 200
