"""Prints the median delay, in milliseconds, of the events from the port in argv[1]."""

import http.client, os, statistics, sys, time, urllib.parse

port = int(sys.argv[1])
proxy = urllib.parse.urlsplit(os.environ.get("HTTPS_PROXY", ""))
server = http.client.HTTPSConnection(proxy.hostname or "localhost", proxy.port or port, timeout=5)
if proxy.hostname:
    server.set_tunnel("localhost", port)
server.request("GET", "/", headers={"Authorization": "Bearer " + os.environ.get("DUMMY", "none")})
response = server.getresponse()
if response.status != 200:
    sys.exit(f"{response.status} {response.read()}")
delays = [
    time.clock_gettime_ns(time.CLOCK_MONOTONIC) - int(line[6:])
    for line in response
    if line.startswith(b"data: ")
]
print(statistics.median(delays) / 1e6)
