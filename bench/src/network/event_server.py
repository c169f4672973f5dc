"""Streams stamped events over TLS to one client, whose key must be argv[1]. Prints its port."""

import os, socket, ssl, sys, time

tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
tls.load_cert_chain(os.environ["SSL_CERT_FILE"], os.environ["SCRATCH"] + "/key.pem")
listener = socket.create_server(("127.0.0.1", 0))
print(listener.getsockname()[1], flush=True)
client = tls.wrap_socket(listener.accept()[0], server_side=True)
client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
head = b"".join(iter(client.makefile("rb").readline, b"\r\n"))
if f"Bearer {sys.argv[1]}\r\n".encode() not in head:
    sys.exit("the request has the wrong key, so Kule did not put the secret in")
client.sendall(b"HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\nTransfer-Encoding: chunked\r\n\r\n")
for _ in range(200):
    time.sleep(0.005)
    event = b"data: %d\n\n" % time.clock_gettime_ns(time.CLOCK_MONOTONIC)
    client.sendall(b"%x\r\n%s\r\n" % (len(event), event))
client.sendall(b"0\r\n\r\n")
client.recv(1)
